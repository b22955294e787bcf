package sourcetest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// GitOverHTTP serves the repositories in a folder, to anyone.
func GitOverHTTP(t testing.TB, root string) http.Handler {
	return &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + root}}
}

// SSHKey makes a key. It returns the text of its private file too.
func SSHKey(t testing.TB) (ssh.Signer, string) {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		t.Fatal(err)
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		t.Fatal(err)
	}
	return signer, string(pem.EncodeToMemory(block))
}

// GitOverSSH serves the repositories in a folder to one key, until the test ends. It returns its URL, and its line of known_hosts.
func GitOverSSH(t testing.TB, root string, user ssh.PublicKey) (url, knownHost string) {
	testenv.Program(t, "ssh")
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), user.Marshal()) {
			return nil, ssh.ErrNoAuth
		}
		return nil, nil
	}}
	host, _ := SSHKey(t)
	config.AddHostKey(host)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveSSH(conn, config, root)
		}
	}()
	port := listener.Addr().(*net.TCPAddr).Port
	return "ssh://git@" + listener.Addr().String(), fmt.Sprintf("[127.0.0.1]:%d %s", port, ssh.MarshalAuthorizedKey(host.PublicKey()))
}

func serveSSH(conn net.Conn, config *ssh.ServerConfig, root string) {
	defer func() { _ = conn.Close() }()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for asked := range channels {
		session, requests, err := asked.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			_ = request.Reply(request.Type == "exec", nil)
			if _, path, found := strings.Cut(string(request.Payload), "git-upload-pack "); found {
				uploadPack(session, filepath.Join(root, strings.Trim(path, "'")))
			}
		}
	}
}

// uploadPack speaks Git's first protocol, as does an sshd that passes no variables on.
func uploadPack(session ssh.Channel, repository string) {
	git := exec.Command("git", "upload-pack", repository)
	git.Stdout, git.Stderr = session, session.Stderr()
	stdin, _ := git.StdinPipe()
	go func() {
		_, _ = io.Copy(stdin, session)
		_ = stdin.Close()
	}()
	var exit struct{ Status uint32 }
	if git.Run() != nil {
		exit.Status = 1
	}
	_, _ = session.SendRequest("exit-status", false, ssh.Marshal(exit))
	_ = session.Close()
}
