package outbound

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestOnlyAnAdminReachesInside(t *testing.T) {
	// Check only parses.
	for address, open := range map[string]bool{"https://example.com/a": true, "http://example.com": false, "https://10.0.0.1": false,
		"https://[::ffff:127.0.0.1]": false, "https://[fe80::1]": false, "https://a:b@example.com": false, "file:///a": false} {
		if _, err := Check(address, false); (err == nil) != open {
			t.Errorf("%s gave %v", address, err)
		}
	}
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer server.Close()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	for _, admin := range []bool{false, true} {
		response, err := Client(admin, time.Minute).Do(request)
		if admin == errors.Is(err, errInside) || err == nil && (response.Body.Close() != nil || response.StatusCode != http.StatusFound) {
			t.Errorf("admin %t got %v, %v", admin, response, err)
		}
	}
}
