package chart

import (
	"bytes"
	"crypto/tls"
	"net/http"
	"reflect"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
)

// maxDownload is for a chart or an index. docs/reference/release-limits.md states it.
const maxDownload = 100 << 20

func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: time.Minute, DisableCompression: true,
	}
}

// limitedGetters are Helm's, but those for HTTP stop at a number of bytes.
func limitedGetters(settings *cli.EnvSettings, limit int64) getter.Providers {
	limited := getter.Provider{Schemes: []string{"http", "https"}, New: func(options ...getter.Option) (getter.Getter, error) {
		return &limitedGetter{limit, append(options, getter.WithTimeout(getter.DefaultHTTPTimeout*time.Second))}, nil
	}}
	if confine.Active() {
		// The others run plugins, or have clients of their own.
		return getter.Providers{limited}
	}
	return append(getter.Providers{limited}, getter.All(settings)...)
}

type limitedGetter struct {
	limit   int64
	options []getter.Option
}

func (g *limitedGetter) Get(address string, options ...getter.Option) (*bytes.Buffer, error) {
	plain, err := getter.NewHTTPGetter(slices.Concat(g.options, options)...)
	if err != nil {
		return nil, err
	}
	config, err := tlsSettingsOf(plain).tlsConfig()
	if err != nil {
		return nil, err
	}
	inner := newTransport(config)
	defer inner.CloseIdleConnections()
	// Helm takes only an *http.Transport, so this one hands each request on.
	outer := &http.Transport{TLSNextProto: map[string]func(string, *tls.Conn) http.RoundTripper{}}
	limited := download.Limit(confine.Transport(inner), g.limit)
	outer.RegisterProtocol("http", limited)
	outer.RegisterProtocol("https", limited)
	return plain.Get(address, getter.WithTransport(outer))
}

// tlsSettingsOf reads what Helm chose from the flags and repositories.yaml. A getter
// that is given a transport ignores those settings, and has no method that returns them.
func tlsSettingsOf(g getter.Getter) Ref {
	options := reflect.ValueOf(g).Elem().FieldByName("opts")
	r := Ref{CAFile: options.FieldByName("caFile").String(), InsecureSkipTLSVerify: options.FieldByName("insecureSkipVerifyTLS").Bool()}
	if cert, key := options.FieldByName("certFile").String(), options.FieldByName("keyFile").String(); cert != "" && key != "" {
		r.CertFile, r.KeyFile = cert, key
	}
	return r
}
