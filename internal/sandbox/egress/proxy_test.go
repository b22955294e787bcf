package egress_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/egress"
)

func TestProxy(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	target := server.Listener.Addr().String()
	mapping := map[string]string{
		"127.96.0.2:443": target,
		"127.96.0.3:443": strings.Replace(target, "127.0.0.1", "localhost", 1),
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	proxy := egress.Serve(l, func(_ context.Context, address string) (string, error) {
		if to, ok := mapping[address]; ok {
			return to, nil
		}
		return "", errors.New("not\nmapped")
	})
	defer proxy.Close()

	ask := func(conn net.Conn, request, want string) {
		t.Helper()
		if _, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", request); err != nil {
			t.Fatal(err)
		}
		status, err := bufio.NewReader(conn).ReadString('\n')
		if !strings.Contains(status, want) {
			t.Fatalf("%s: got %q and error %v, want %q", request, status, err, want)
		}
	}
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
		return conn
	}

	ask(dial(), "CONNECT 127.96.0.9:443", "403 sandbox: not mapped")
	ask(dial(), "CONNECT 127.96.0.3:443", "is not a loopback IP address")
	ask(dial(), "GET /", "405")

	tunnel := dial()
	ask(tunnel, "CONNECT 127.96.0.2:443", "200")
	ask(tunnel, "GET /", "404")
	proxy.Disconnect(target)
	if _, err := io.ReadAll(tunnel); err != nil {
		t.Errorf("the tunnel outlived Disconnect: %v", err)
	}
}
