package chart

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"os"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}

func (r Ref) loginCommand() string {
	if host, isRegistry := strings.CutPrefix(origin(r.Location), "oci://"); isRegistry {
		return "helm registry login " + host
	}
	return "helm repo add"
}

func (r Ref) tlsConfig() (*tls.Config, error) {
	if _, err := confine.KeyFiles(r.CAFile, r.CertFile, r.KeyFile); err != nil {
		return nil, err
	}
	config := &tls.Config{InsecureSkipVerify: r.InsecureSkipTLSVerify}
	if r.CertFile != "" || r.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(r.CertFile, r.KeyFile)
		if err != nil {
			return nil, remedy.Errorf("cannot use %s: %w; give both, as PEM files", remedy.ClientCertificate, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if r.CAFile != "" {
		data, err := os.ReadFile(r.CAFile)
		if err != nil {
			return nil, remedy.Errorf("cannot use %s: %w", remedy.AuthorityFile, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(data) {
			return nil, remedy.Errorf("cannot use %s: %s holds no certificate; give a PEM file", remedy.AuthorityFile, r.CAFile)
		}
	}
	return config, nil
}
