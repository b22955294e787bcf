package keyservice

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/getsops/sops/v3/kms"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
)

// keyARN is strict about the region, which becomes part of a host's name.
var keyARN = regexp.MustCompile(`^arn:aws[a-z-]*:kms:([a-z]+(?:-[a-z]+)+-\d+):\d+:(?:key|alias)/[\w/-]+$`)

func unwrapAWS(ctx context.Context, key sops.Key) ([]byte, error) {
	arn := keyARN.FindStringSubmatch(key.ARN)
	if arn == nil {
		return nil, sops.ErrDamaged
	}
	// Left to SOPS, the search for credentials would log to the terminal.
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(arn[1]), config.WithSharedConfigProfile(key.Profile), config.WithLogger(logging.Nop{}))
	if err == nil {
		_, err = settings.Credentials.Retrieve(ctx)
	}
	switch {
	case err != nil && key.Profile != "":
		return nil, fmt.Errorf("the AWS profile %.100q, which it names, gave no credentials; set that up, or sign in to it", key.Profile)
	case err != nil:
		return nil, outage.Mark(errors.New("no AWS credentials were found; sign in, or set AWS_PROFILE or AWS_ACCESS_KEY_ID"))
	}

	encryptionContext := map[string]*string{}
	for name, value := range key.Context {
		encryptionContext[name] = &value
	}
	master := kms.NewMasterKeyWithProfile(key.ARN, key.Role, encryptionContext, key.Profile)
	master.EncryptedKey = key.Wrapped
	kms.NewCredentialsProvider(settings.Credentials).ApplyToMasterKey(master)
	plain, err := master.DecryptContext(ctx)
	if err == nil {
		return plain, nil
	}
	advice := "check that your AWS credentials have kms:Decrypt on this key"
	if key.Role != "" {
		advice = fmt.Sprintf("check that you may assume the role %.200q, and that it has kms:Decrypt on this key", key.Role)
	}
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		return nil, refused(reply.ErrorCode(), advice)
	}
	return nil, failed(err, advice)
}
