// Package outbound says where a hub may connect to at a tenant's word. An admin may
// name any address. Anyone else may name only HTTPS on a public one, so that the hub
// is no way into its own machine or network. Of Lockstep it imports only confine.
package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/confine"
)

var errInside = errors.New("only an admin may name an address that is not public")

// Check parses an HTTP address, without looking up its host.
func Check(text string, admin bool) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || len(text) > 2000 {
		return nil, errors.New("it must be such as https://example.com/path")
	} else if u.User != nil {
		return nil, errors.New("it must not hold a user or password")
	} else if admin {
		return u, nil
	} else if address, err := netip.ParseAddr(u.Hostname()); err == nil && !confine.IsPublic(address) || u.Hostname() == "localhost" {
		return nil, errInside
	} else if u.Scheme != "https" {
		return nil, errors.New("only an admin may name an address without HTTPS")
	}
	return u, nil
}

// Resolve gives a public address of a host, for a program that must be held to it.
func Resolve(ctx context.Context, host string) (netip.Addr, error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("look up %s: %w", host, err)
	} else if i := slices.IndexFunc(addresses, confine.IsPublic); i >= 0 {
		return addresses[i].Unmap(), nil
	}
	return netip.Addr{}, errInside
}

// Client follows no redirect. Unless it is for an admin, it checks the address of
// each connection, which a name's owner can change at any time.
func Client(admin bool, timeout time.Duration) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if !admin {
		dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
			if to, err := netip.ParseAddrPort(address); err != nil || !confine.IsPublic(to.Addr()) {
				return errInside
			}
			return nil
		}}
		transport.Proxy, transport.DialContext = nil, dialer.DialContext
	}
	return &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
}
