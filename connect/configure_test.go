package connect_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/connect"
)

type definition func(*connect.ConfigDef)

func (d definition) Define(def *connect.ConfigDef) { d(def) }

type config struct {
	url, mode   string
	password    connect.Secret
	flag        bool
	short       int16
	least, most int
	long        int64
	timeout     time.Duration
	list        []string
}

func (c *config) Define(def *connect.ConfigDef) {
	def.String(&c.url, "url", "").Required()
	def.Password(&c.password, "password", "").Check(func() error {
		if c.password.Reveal() == "weak" {
			return errors.New("too weak")
		}
		return nil
	})
	def.Bool(&c.flag, "flag", "")
	def.Short(&c.short, "short", "")
	def.Int(&c.least, "least", "").Default("1").Check(func() error {
		if c.least > c.most {
			return errors.New("above most")
		}
		return nil
	})
	def.Int(&c.most, "most", "").Default("5").Between(1, 9)
	def.Long(&c.long, "long", "")
	def.Millis(&c.timeout, "timeout", "").Default("1500")
	def.List(&c.list, "list", "")
	connect.Enum(def, &c.mode, "mode", "", "insert", "upsert")
	def.NoEffect(connect.ConfigInt, "threads", "there is no pool")
	def.Unsupported(connect.ConfigBoolean, "kerberos", "use a password").Default("false")
}

func TestConfigureSetsFields(t *testing.T) {
	c := config{short: 3}
	settings := connect.Configure(&c, map[string]string{
		"url": " u ", "flag": "TRUE", "long": "9007199254740993", "list": "a, b,,", "mode": "UPSERT",
		"threads": "2", "kerberos": "False", "undeclared": "x",
	}, connect.FileAccess{})
	if err := settings.Err(); err != nil {
		t.Fatal(err)
	}
	if c.url != "u" || !c.flag || c.short != 3 || c.most != 5 || c.long != 9007199254740993 ||
		c.timeout != 1500*time.Millisecond || !slices.Equal(c.list, []string{"a", "b"}) || c.mode != "upsert" {
		t.Errorf("got %+v", c)
	}
	for _, setting := range settings {
		if setting.NoEffect != (setting.Key.Name == "threads") {
			t.Errorf("%s has no effect: %t", setting.Key.Name, setting.NoEffect)
		}
	}
}

func TestForEverDoesNotOverflow(t *testing.T) {
	var c config
	connect.Configure(&c, map[string]string{"timeout": "9223372036854775807"}, connect.FileAccess{})
	if c.timeout < 50*365*24*time.Hour {
		t.Errorf("got %v", c.timeout)
	}
}

func TestConfigureReportsEveryProblem(t *testing.T) {
	err := connect.Configure(new(config), map[string]string{
		"password": "weak", "flag": "yes", "short": "40000", "least": "7", "most": "10", "long": "1.5",
		"timeout": "-1", "mode": "merge", "kerberos": "true",
	}, connect.FileAccess{}).Err()
	const want = `Missing required configuration "url" which has no default value.
Invalid value [hidden] for configuration password: too weak
Invalid value yes for configuration flag: Expected value to be either true or false
Invalid value 40000 for configuration short: Not a number of type SHORT
Invalid value 7 for configuration least: above most
Invalid value 10 for configuration most: Value must be no more than 9
Invalid value 1.5 for configuration long: Not a number of type LONG
Invalid value -1 for configuration timeout: Value must be at least 0
Invalid value merge for configuration mode: String must be one of: insert, upsert
Invalid value true for configuration kerberos: Not supported: use a password`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestSecretsStayHidden(t *testing.T) {
	var c config
	settings := connect.Configure(&c, map[string]string{"url": "https://me:hunter2@a,https://me:hunter2@b", "password": "hunter2"}, connect.FileAccess{})
	if c.password.Reveal() != "hunter2" {
		t.Errorf("the password is %q", c.password.Reveal())
	}
	c.url = ""
	var shown strings.Builder
	fmt.Fprintf(&shown, "%v %+v %#v %v %#[4]v", settings, c, c, c.password)
	slog.New(slog.NewJSONHandler(&shown, nil)).Info("configured", "password", c.password)
	if strings.Contains(shown.String(), "hunter2") {
		t.Error(shown.String())
	}
}

func TestURLsShowNoSecret(t *testing.T) {
	for _, url := range []string{
		"http://u:s3cret@h", "http://u:a,b@s3cret@h", "http://a, http://u:s3cret@h", "u:s3cret@h", "http:/u:s3cret@h",
		"//u:s3cret@h", "u:/s3cret@h", "http://h?api_key=s3cret", "http://u:p@h?api_key=s3cret",
	} {
		if shown := fmt.Sprint(connect.Configure(new(config), map[string]string{"url": url}, connect.FileAccess{})); strings.Contains(shown, "s3cret") {
			t.Errorf("%s shows in %s", url, shown)
		}
	}
}

func TestAKeyThatAnotherOverrules(t *testing.T) {
	var older, newer string
	keys := definition(func(def *connect.ConfigDef) {
		def.String(&older, "older", "Does something.").NoEffectIf(func() bool { return newer != "" }, "newer is set.")
		def.String(&newer, "newer", "Does the same.")
	})
	for _, c := range []struct {
		props map[string]string
		want  string
	}{
		{map[string]string{"older": "a"}, "false Does something."},
		{map[string]string{"newer": "b"}, "false Does something."},
		{map[string]string{"older": "a", "newer": "b"}, "true No effect: newer is set."},
	} {
		if s := connect.Configure(keys, c.props, connect.FileAccess{})[0]; fmt.Sprint(s.NoEffect, " ", s.Key.Doc) != c.want {
			t.Errorf("%v: got %+v, want %s", c.props, s, c.want)
		}
	}
}
