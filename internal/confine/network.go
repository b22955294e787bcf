package confine

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// reserved has what is not on the internet, or leads off it, beyond what package netip knows. The last is Azure's host.
var reserved = strings.Fields("0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 ::/96 64:ff9b::/32 2001::/32 2002::/16 " +
	"fec0::/10 168.63.129.16/32")

// IsPublic reports an address on the internet.
func IsPublic(a netip.Addr) bool {
	a = a.Unmap().WithZone("")
	return a.IsGlobalUnicast() && !a.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(a) })
}

// Port is a URL's, or the usual one of HTTP or HTTPS.
func Port(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

// Server refuses a server that is not public, unless the trusted input uses it. If it returns
// addresses, the caller must connect to one of those, since the name's next answer may differ.
func Server(ctx context.Context, u *url.URL) ([]netip.Addr, error) {
	if Allows("server", strings.ToLower(u.Hostname()), Port(u)) {
		return nil, nil
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	// One answer for both, so that the names of a private network cannot be found out.
	if err != nil || len(addresses) == 0 || slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !IsPublic(a) }) {
		return nil, fmt.Errorf("a preview calls only public servers and those that the followed branch uses, and %.253q is neither", u.Host)
	}
	return addresses, nil
}

// NoCredentials is the refusal of credentials that [Allows] has not seen.
func NoCredentials(place string) error {
	return fmt.Errorf("a preview sends credentials only where the followed branch does, and that does not send these to %.253q", place)
}

// Transport returns t, held to [Server]. The trusted input must have sent any password or client certificate to the same
// server, with the same settings of TLS. Tokens are the caller's to check, where it gets them.
func Transport(t *http.Transport) http.RoundTripper {
	if !Active() {
		return t
	}
	return transport{t}
}

type transport struct{ *http.Transport }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	addresses, err := Server(r.Context(), r.URL)
	if err != nil {
		return nil, err
	}
	user, password, secret := r.BasicAuth()
	use := []any{"credentials", r.URL.Scheme, strings.ToLower(r.URL.Host), user, password}
	if c := t.TLSClientConfig; c != nil {
		use = append(use, c.InsecureSkipVerify, c.RootCAs == nil)
		for _, certificate := range c.Certificates {
			use, secret = append(use, certificate.Certificate), true
		}
	}
	if secret && !Allows(use...) {
		return nil, NoCredentials(r.URL.Host)
	} else if addresses == nil {
		return t.Transport.RoundTrip(r)
	}
	pinned := t.Clone()
	pinned.DisableKeepAlives = true
	if proxy, _ := http.ProxyFromEnvironment(r); proxy == nil {
		pinned.DialContext = func(ctx context.Context, network, _ string) (conn net.Conn, err error) {
			for i := 0; conn == nil && i < len(addresses); i++ {
				conn, err = new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(addresses[i].Unmap().String(), Port(r.URL)))
			}
			return conn, err
		}
	}
	return pinned.RoundTrip(r)
}
