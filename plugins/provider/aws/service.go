package aws

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/lockstep/lockstep/connect"
	"github.com/lockstep/lockstep/plugins/provider/internal/remote"
)

var errNoSecret = errors.New("there is no such secret or version")

// service makes the one call that is needed, without the service's own large client.
type service struct {
	// These are empty where AWS's defaults apply.
	region    string
	endpoint  *url.URL
	accessKey string
	secretKey connect.Secret

	// loaded is kept for the credentials that it caches.
	loaded atomic.Pointer[sdk.Config]
}

func (s *service) secretValue(ctx context.Context, id, version string) ([]byte, error) {
	body, _ := json.Marshal(struct { // Strings always encode.
		Secret  string `json:"SecretId"`
		Version string `json:"VersionId,omitempty"`
	}{id, version})
	req, err := s.signed(ctx, body)
	if err != nil {
		return nil, err
	}
	reply, err := remote.Send(ctx, remote.NewClient(nil), req)
	if err != nil {
		return nil, err
	}
	var answer struct {
		SecretString *string
		SecretBinary []byte
		Fault        string `json:"__type"`
		Message      string
	}
	switch err := json.Unmarshal(reply.Body, &answer); {
	case strings.HasSuffix(answer.Fault, "ResourceNotFoundException"):
		return nil, errNoSecret
	case reply.Status != http.StatusOK:
		// After its first line, the complaint about a signature quotes the request with its session token.
		reason, _, _ := strings.Cut(answer.Message, "\n")
		return nil, reply.Refusal(strings.TrimSpace(answer.Fault + " " + reason))
	case err != nil || answer.SecretString == nil && answer.SecretBinary == nil:
		return nil, remote.ErrUnreadable
	case answer.SecretString != nil:
		return []byte(*answer.SecretString), nil
	}
	return answer.SecretBinary, nil
}

func (s *service) signed(ctx context.Context, body []byte) (*http.Request, error) {
	settings, err := s.settings(ctx)
	if err != nil {
		return nil, err
	}
	held, err := settings.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, fmt.Errorf("find AWS credentials: %w", err)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url(settings), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/x-amz-json-1.1")
	req.Header.Set("X-Amz-Target", "secretsmanager.GetSecretValue")
	return req, v4.NewSigner().SignHTTP(ctx, held, req, fmt.Sprintf("%x", sha256.Sum256(body)), "secretsmanager", settings.Region, time.Now())
}

func (s *service) settings(ctx context.Context) (*sdk.Config, error) {
	if loaded := s.loaded.Load(); loaded != nil {
		return loaded, nil
	}
	options := []func(*config.LoadOptions) error{config.WithRegion(s.region)}
	if s.accessKey != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(s.accessKey, s.secretKey.Reveal(), "")))
	}
	settings, err := config.LoadDefaultConfig(ctx, options...)
	switch {
	case err != nil:
		return nil, err
	case settings.Region == "":
		return nil, errors.New("no region is known: set the provider's, or AWS_REGION")
	}
	s.loaded.Store(&settings)
	return &settings, nil
}

func (s *service) url(settings *sdk.Config) string {
	if s.endpoint != nil {
		return s.endpoint.String()
	}
	public := "https://secretsmanager." + settings.Region + ".amazonaws.com"
	if strings.HasPrefix(settings.Region, "cn-") {
		public += ".cn"
	}
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_SECRETS_MANAGER"), sdk.ToString(settings.BaseEndpoint), public)
}
