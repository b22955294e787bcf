package certs

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"
)

func TestRenew(t *testing.T) {
	data, start := map[string][]byte{}, time.Now()
	for _, c := range []struct {
		name, host, damage string
		days               time.Duration
		server, authority  bool
	}{
		{name: "the first start", host: "a.svc", server: true, authority: true},
		{name: "a later one", host: "a.svc", days: 59},
		{name: "a replica at another address", host: "127.0.0.1", days: 59, server: true},
		{name: "the first again", host: "a.svc", days: 59},
		{name: "a month before expiry", host: "a.svc", days: 120, server: true},
		{name: "a damaged key", host: "a.svc", days: 120, damage: caKey, server: true, authority: true},
	} {
		server, authority, now := string(data["tls.crt"]), string(data[caCert]), start.Add(c.days*day)
		delete(data, c.damage)
		if err := renew(data, c.host, now); err != nil {
			t.Fatal(err)
		}
		if s, a := string(data["tls.crt"]) != server, string(data[caCert]) != authority; s != c.server || a != c.authority {
			t.Errorf("%s: new certificate %t, new authority %t", c.name, s, a)
		}
		pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
		if err != nil {
			t.Fatal(err)
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(data[caCert])
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: c.host, CurrentTime: now}); err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
