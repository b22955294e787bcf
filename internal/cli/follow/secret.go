package follow

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

const (
	maxSecret = 64 << 10
	// variableNote is the annotation by which a flag names the variable that stands in for its file.
	variableNote = "variable"
)

// A secretFlag names the file of a secret, for which a variable can stand in.
type secretFlag struct{ flag, variable, path string }

func (s *secretFlag) add(flags *pflag.FlagSet, flag, variable, what string) {
	s.flag, s.variable = flag, variable
	flags.StringVar(&s.path, flag, "", "file of "+what+"; or set "+variable)
	_ = flags.SetAnnotation(flag, variableNote, []string{variable})
}

func (s *secretFlag) given() bool { return s.path != "" || os.Getenv(s.variable) != "" }

// read is called at each use, since Kubernetes rotates mounts. Its errors leave out the path, which may be the secret by a slip.
func (s *secretFlag) read() (string, error) {
	text := os.Getenv(s.variable)
	if s.path != "" {
		raw, err := readFlagFile(s.flag, s.path, maxSecret)
		if err != nil {
			return "", err
		}
		text = string(raw)
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if text == "" {
		return "", fmt.Errorf("--%s or %s must give a secret, and it is empty", s.flag, s.variable)
	}
	return text, nil
}

func readFlagFile(flag, path string, limit int64) ([]byte, error) {
	raw, err := wholefile.Read(path, limit)
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	if err != nil {
		return nil, fmt.Errorf("--%s names a file, which cannot be read: %w", flag, err)
	} else if int64(len(raw)) > limit {
		return nil, fmt.Errorf("the file of --%s is over the limit of %d KiB", flag, limit>>10)
	}
	return raw, nil
}
