package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/compute/metadata"
)

const (
	googleHandler      = "GcpLoginCallbackHandler"
	envGooglePrincipal = "GOOGLE_MANAGED_KAFKA_AUTH_PRINCIPAL"
)

var impersonatedAccount = regexp.MustCompile(`/serviceAccounts/([^/:]+):generateAccessToken$`)

// googleToken is the [issuer] for Google's Managed Service for Apache Kafka. It wraps an
// access token of the default credentials in the form of a JWT, as the last part.
func googleToken(ctx context.Context, _ string) (string, time.Duration, error) {
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
	found, err := credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}, Client: client})
	if err != nil {
		return "", 0, err
	}
	access, err := found.Token(ctx)
	if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Response != nil && !refusal.Temporary() && refusal.Response.StatusCode < http.StatusInternalServerError {
		err = fmt.Errorf("%w: %w", errTokenDenied, err)
	}
	if err != nil {
		return "", 0, err
	}
	principal, err := googlePrincipal(ctx, found, access)
	if err != nil {
		return "", 0, err
	}
	claims, _ := json.Marshal(map[string]any{"exp": access.Expiry.Unix(), "iat": time.Now().Unix(), "scope": "kafka", "sub": principal}) // These always encode.
	parts := []string{`{"typ":"JWT","alg":"GOOG_OAUTH2_TOKEN"}`, string(claims), access.Value}
	for i, part := range parts {
		parts[i] = base64.RawURLEncoding.EncodeToString([]byte(part))
	}
	return strings.Join(parts, "."), time.Until(access.Expiry), nil
}

// googlePrincipal returns the address of the account that a token is for.
func googlePrincipal(ctx context.Context, found *auth.Credentials, access *auth.Token) (string, error) {
	if given := os.Getenv(envGooglePrincipal); given != "" {
		return given, nil
	}
	if found.JSON() == nil {
		return metadata.EmailWithContext(ctx, "default")
	}
	var key struct {
		Email         string `json:"client_email"`
		Impersonation string `json:"service_account_impersonation_url"`
	}
	_ = json.Unmarshal(found.JSON(), &key) // The library has read it.
	if match := impersonatedAccount.FindStringSubmatch(key.Impersonation); match != nil {
		return match[1], nil
	}
	// A user's token comes with another that says who that is.
	var user struct{ Email string }
	if parts := strings.Split(access.MetadataString("id_token"), "."); len(parts) == 3 {
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(claims, &user) // Without an address, the error below says what to do.
	}
	if principal := cmp.Or(key.Email, user.Email); principal != "" {
		return principal, nil
	}
	return "", fmt.Errorf("%w: Google's default credentials name no account, so set %s", errTokenDenied, envGooglePrincipal)
}
