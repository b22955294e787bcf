// Package keyservice has SOPS's library unwrap data keys with PGP, Vault and the clouds' key services.
//
// The library trusts a file's metadata, and would send the user's credentials wherever that says. So each
// entry is checked here first. Its errors can quote a reply or a credential helper's output, so only codes are passed on.
//
// It links the SDKs of three clouds, and only programs may import it.
package keyservice

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"

	"github.com/getsops/sops/v3/logging"
	"google.golang.org/grpc/grpclog"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
)

// Libraries must not write over the progress display.
func init() {
	for _, logger := range logging.Loggers {
		logger.SetOutput(io.Discard)
	}
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard))
}

// Unwrap is a [sops.KeyService].
func Unwrap(ctx context.Context, key sops.Key) ([]byte, error) {
	switch key.Kind {
	case sops.PGP:
		return unwrapPGP(ctx, key)
	case sops.Vault:
		return unwrapVault(ctx, key)
	case sops.AWS:
		return unwrapAWS(ctx, key)
	case sops.GCP:
		return unwrapGCP(ctx, key)
	case sops.Azure:
		return unwrapAzure(ctx, key)
	}
	return nil, sops.ErrUnsupported
}

var errorCode = regexp.MustCompile(`^[\w ]{1,64}$`)

// ofTheKey matches the codes by which the services fault the key or the file, and not themselves or the login.
var ofTheKey = regexp.MustCompile(`^status (400|404)$|NotFound|Invalid(Ciphertext|KeyUsage|Argument)|IncorrectKey|BadParameter`)

// refused words a service's own error code.
func refused(code, advice string) error {
	if !errorCode.MatchString(code) {
		code = "an error"
	}
	err := fmt.Errorf("the service answered with %s; %s", code, advice)
	if ofTheKey.MatchString(code) {
		return err
	}
	return outage.Mark(err)
}

// failed words an error that has no code from the service.
func failed(err error, advice string) error {
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return outage.Mark(fmt.Errorf("%w; add the service's authority to those that this machine trusts", cause))
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return outage.Mark(fmt.Errorf("%w; check the network, and the service's address", cause))
	}
	return outage.Mark(errors.New("the request failed; " + advice))
}

// listed reports whether an address is one of a list that has commas between them. A longer
// address does not pass, since its end could change the host, or the path of the request.
func listed(address, list string) bool {
	for allowed := range strings.SplitSeq(list, ",") {
		allowed = strings.TrimRight(strings.TrimSpace(allowed), "/")
		if allowed != "" && allowed == strings.TrimRight(address, "/") {
			return true
		}
	}
	return false
}
