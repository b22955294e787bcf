package helmfile

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// standInVariable has the name of the pass that Helm is stood in for.
const standInVariable = "LOCKSTEP_HELM_STAND_IN"

// The two passes over an environment.
const (
	open   = "a"
	masked = "b"
)

// StandIn answers for Helm if [Read] has had helmfile start this process, and then reports its exit status.
// It fetches nothing, and where helm-secrets would decrypt a value it gives a marker.
func StandIn(getenv func(string) string, args []string, stdout, stderr io.Writer) (status int, stood bool) {
	pass := getenv(standInVariable)
	if pass == "" {
		return 0, false
	}
	switch {
	case len(args) > 0 && args[0] == "version":
		_, _ = fmt.Fprintln(stdout, "v3.19.0")
	case len(args) > 2 && args[0] == "secrets":
		text, err := maskFile(args[2], pass)
		if err != nil {
			_, _ = fmt.Fprintf(stderr, "%s: %v\n", args[2], err)
			return 1, true
		}
		_, _ = stdout.Write(text)
	case len(args) > 0 && args[0] == "template":
		// helmfile renders a chart that has forceNamespace or dependencies, and expects an object.
		const name, object = "stand-in/templates/object.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: stand-in}}\n"
		for _, arg := range args {
			dir, isOutput := strings.CutPrefix(arg, "--output-dir=")
			if !isOutput {
				continue
			}
			if err := write(dir, name, object); err != nil {
				_, _ = fmt.Fprintln(stderr, err)
				return 1, true
			}
			_, _ = fmt.Fprintln(stdout, "wrote", filepath.Join(dir, name))
		}
	}
	return 0, true
}

func maskFile(path, pass string) ([]byte, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	all, err := documents(text)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	_, encrypted := all[0]["sops"]
	delete(all[0], "sops")
	return yaml.Marshal(mask(all[0], pass, encrypted))
}

// mask keeps what SOPS has left in the clear. A file that SOPS has not encrypted is secret throughout.
func mask(tree any, pass string, encrypted bool) any {
	switch t := tree.(type) {
	case map[string]any:
		for key, item := range t {
			t[key] = mask(item, pass, encrypted)
		}
		return t
	case []any:
		for i, item := range t {
			t[i] = mask(item, pass, encrypted)
		}
		return t
	}
	switch text, _ := tree.(string); {
	case encrypted && !strings.HasPrefix(text, "ENC["):
		return tree
	case strings.HasSuffix(text, ",type:bool]"):
		return pass == open
	case strings.HasSuffix(text, ",type:int]"), strings.HasSuffix(text, ",type:float]"):
		return int(pass[0])
	case encrypted:
		return markerOf(text, pass)
	}
	return secretMarker(pass)
}

// secretMarker is still text if a template decodes it, and differs in any part that one cuts out, and in length.
func secretMarker(pass string) string {
	return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(pass, map[string]int{open: 12, masked: 15}[pass])))
}

// markerOf tells one encrypted value from the others. Its 63 digits need no padding.
func markerOf(ciphertext, pass string) string {
	digits := fmt.Appendf(nil, "%x", sha256.Sum256([]byte(pass+ciphertext)))
	return secretMarker(pass) + base64.StdEncoding.EncodeToString(digits[:63])
}

func variableMarker(name string) string { return "withheld-" + name + "-withheld" }

var markedVariable = regexp.MustCompile(`withheld-(\w+)-withheld`)

func markedVariables(text string) (names []string) {
	for _, found := range markedVariable.FindAllStringSubmatch(text, -1) {
		names = append(names, found[1])
	}
	return names
}

// writeStandIns writes a kubeconfig with no cluster, a chart that keeps helmfile from fetching the real ones, and a
// plugin in place of helm-secrets: for an environment's secrets, helmfile runs the real Helm whatever it is told.
// Each pass has its own chart, so that a template that uses it shows.
func writeStandIns(dir, program string) error {
	// Helm splits a plugin's command at spaces.
	if link := filepath.Join(dir, "lockstep"); os.Symlink(program, link) == nil {
		program = link
	}
	plugin := fmt.Sprintf("{name: secrets, version: 4.0.0, platformCommand: [{command: %q}]}\n", program+" secrets")
	const chart = "{apiVersion: v2, name: stand-in, version: 1.0.0}\n"
	for name, text := range map[string]string{
		"plugins/secrets/plugin.yaml": plugin,
		"kubeconfig":                  "{apiVersion: v1, kind: Config}\n",
		open + "/Chart.yaml":          chart,
		masked + "/Chart.yaml":        chart,
	} {
		if err := write(dir, name, text); err != nil {
			return err
		}
	}
	return nil
}

func write(dir, name, text string) error {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}
