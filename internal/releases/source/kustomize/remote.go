package kustomize

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
)

const (
	maxRemoteFile = 64 << 20
	remoteTimeout = 2 * time.Minute
)

// repositoryMarks are what Kustomize's addresses of Git repositories have.
var repositoryMarks = regexp.MustCompile(`\.git\b|/_git/|[^:]//|[?&](ref|version)=`)

// download fetches a file that an entry names by URL, since Kustomize would read it
// without a limit. It returns the path to give in its place, from dir, or "" for what
// is left to Kustomize: a Git repository, or an address that does not answer with a file.
func (k *buildFiles) download(address, dir string, r role) (string, error) {
	u, err := url.Parse(address)
	if isFile := err == nil && (u.Scheme == "http" || u.Scheme == "https"); !isFile {
		return "", nil
	}
	sum := sha256.Sum256([]byte(address))
	// A generator takes its key from the last part.
	name := filepath.Join(fmt.Sprintf(".remote-%x", sum[:8]), path.Base("/file"+strings.TrimSuffix(u.Path, "/")))
	local := filepath.Join(dir, name)
	if _, known := k.virtual[local]; !known {
		data, found, err := k.get(address)
		if err != nil || !found || r&asResource != 0 && !k.pinning && isRepositoryPage(address, data) {
			return "", err
		}
		k.budget.Bytes.Add(int64(len(data)))
		k.virtual[local], k.addresses[local] = data, u.Scheme+"://"+u.Host+u.Path
	}
	k.use(local, dir, r)
	return name, nil
}

func isRepositoryPage(address string, data []byte) bool {
	return strings.HasPrefix(http.DetectContentType(data), "text/html") ||
		repositoryMarks.MatchString(address) && !bytes.Contains(data, []byte("apiVersion"))
}

func (k *buildFiles) get(address string) (data []byte, found bool, _ error) {
	if k.pinning {
		data, err := k.remotes.File(k.ctx, address)
		return data, true, err
	} else if k.disk != nil {
		return nil, false, errors.New("a worker fetches nothing")
	}
	request, err := http.NewRequestWithContext(k.ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, false, err
	}
	client := http.Client{Transport: download.Limit(http.DefaultTransport, maxRemoteFile), Timeout: remoteTimeout}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if _, tooLarge := errors.AsType[*download.LimitError](err); tooLarge || failed.Timeout() {
			return nil, false, failed.Err
		}
		// Git may have a certificate or a proxy that this client lacks.
		return nil, false, nil
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return nil, false, nil
	}
	data, err = io.ReadAll(response.Body)
	return data, true, err
}
