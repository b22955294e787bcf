package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// describe names the hardware and the versions, which a figure is no use without.
func (r *rig) describe(ctx context.Context) (string, error) {
	type version struct{ GitVersion string }
	var server version
	if err := r.clusters[0].admin.get(ctx, "/version", &server); err != nil {
		return "", err
	}
	line := hardware(ctx) + "; Kubernetes " + server.GitVersion
	if r.programs["helm"] != "" {
		out, err := r.command(ctx, "helm", "version", "--template", "{{.Version}}").Output()
		if err != nil {
			return "", fmt.Errorf("helm version: %w", err)
		}
		release, _, _ := strings.Cut(strings.TrimSpace(string(out)), "+")
		line += ", Helm " + release
	}
	if r.programs["kubectl"] != "" {
		var kubectl struct{ ClientVersion version }
		out, err := r.command(ctx, "kubectl", "version", "--client", "-o", "json").Output()
		if err == nil {
			err = json.Unmarshal(out, &kubectl)
		}
		if err != nil {
			return "", fmt.Errorf("kubectl version: %w", err)
		}
		line += ", kubectl " + kubectl.ClientVersion.GitVersion
	}
	return line + ".", nil
}

func hardware(ctx context.Context) string {
	return fmt.Sprintf("%s, %d cores, %s/%s", cpuModel(ctx), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
}

func cpuModel(ctx context.Context) string {
	var model string
	switch runtime.GOOS {
	case "darwin":
		out, _ := exec.CommandContext(ctx, "sysctl", "-n", "machdep.cpu.brand_string").Output()
		model = string(out)
	case "windows":
		model = os.Getenv("PROCESSOR_IDENTIFIER")
	default:
		info, _ := os.ReadFile("/proc/cpuinfo")
		for line := range strings.Lines(string(info)) {
			if strings.HasPrefix(line, "model name") {
				_, model, _ = strings.Cut(line, ":")
				break
			}
		}
	}
	if model = strings.TrimSpace(model); model == "" {
		return "Unknown CPU"
	}
	return model
}
