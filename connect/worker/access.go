package worker

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lockstep/lockstep/connect/internal/certstore"
	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/settings"
)

const passwordVariable = "LOCKSTEP_PASSWORD"

// accessFlags are a cluster's login and certificates.
type accessFlags struct {
	// prefix begins the flags' names, and variable is the one that holds the password.
	prefix, variable string

	user, passwordFile, caFile, certFile string
}

func (a *accessFlags) declare(flags *pflag.FlagSet, prefix, variable string) {
	a.prefix, a.variable = prefix, variable
	flags.StringVar(&a.user, prefix+"user", "", "the `NAME` for the cluster's basic auth, whose password is in $"+variable)
	flags.StringVar(&a.passwordFile, prefix+"password-file", "", "a `FILE` with that password instead")
	flags.StringVar(&a.caFile, prefix+"ca-file", "", "a PEM `FILE` of the certificates to trust, in place of the system's")
	flags.StringVar(&a.certFile, prefix+"cert-file", "", "a PEM `FILE` of the certificate to show, and its private key")
}

func (a *accessFlags) flag(name string) string { return "--" + a.prefix + name }

func (a *accessFlags) client(p *process, address string) (_ *remote.Client, err error) {
	access := remote.Access{LoginHint: a.flag("user"), TrustHint: a.flag("ca-file")}
	if access.Login, err = a.login(p); err != nil {
		return nil, err
	}
	if a.caFile != "" {
		text, err := settings.ReadFile(a.caFile)
		if err == nil {
			access.Roots, err = certstore.Roots(text, "")
		}
		if err != nil {
			return nil, fmt.Errorf("%s takes certificates in PEM: %w", a.flag("ca-file"), err)
		}
	}
	if a.certFile != "" {
		text, err := settings.ReadFile(a.certFile)
		if err == nil {
			access.Certificate, err = certstore.Certificate(text, "", "")
		}
		if err != nil {
			return nil, fmt.Errorf("%s takes a certificate and its unencrypted key in PEM: %w", a.flag("cert-file"), err)
		}
	}
	return remote.NewClient(address, access)
}

// login returns nil without a user.
func (a *accessFlags) login(p *process) (*url.Userinfo, error) {
	user, file := a.flag("user"), a.flag("password-file")
	switch {
	case a.user == "" && a.passwordFile != "":
		return nil, fmt.Errorf("%s needs %s", file, user)
	case a.user == "":
		return nil, nil //nolint:nilnil // No login is a result.
	case strings.Contains(a.user, ":"):
		return nil, fmt.Errorf("%s takes only the name; the password goes in $%s or %s", user, a.variable, file)
	case a.passwordFile != "":
		text, err := settings.ReadFile(a.passwordFile)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("%s: %w", file, failure.Err) // The path may be the password, given by mistake.
		}
		return url.UserPassword(a.user, strings.TrimRight(string(text), "\r\n")), err
	}
	if password, found := p.variable(a.variable); found {
		return url.UserPassword(a.user, password), nil
	}
	return nil, fmt.Errorf("%s needs a password, in $%s or %s", user, a.variable, file)
}

func (p *process) variable(name string) (value string, found bool) {
	for _, variable := range slices.Backward(p.environ) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value, true
		}
	}
	return "", false
}
