package worker

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lockstep/lockstep/connect/internal/remote"
	"github.com/lockstep/lockstep/connect/internal/terminal"
)

const urlVariable = "LOCKSTEP_URL"

var (
	errDeclined = errors.New("nothing was changed")
	errUnasked  = fmt.Errorf("%w, since there is no terminal to ask at: add --yes", errDeclined)
)

// operator is what a command on a running cluster works with. Its result goes to standard output, and all else to standard error.
type operator struct {
	*process
	url         string
	access      accessFlags
	asJSON, yes bool

	// These are set once the command runs.
	cluster  *remote.Client
	progress *terminal.Progress
	line     *cobra.Command
}

func (o *operator) declare(flags *pflag.FlagSet) {
	flags.StringVar(&o.url, "url", "", "the `URL` of any worker of the cluster, in place of $"+urlVariable)
	flags.BoolVar(&o.asJSON, "json", false, "print the result as JSON")
	flags.BoolVar(&o.yes, "yes", false, "make the change without asking")
	o.access.declare(flags, "", passwordVariable)
}

// run makes a command's RunE of its work.
func (o *operator) run(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(line *cobra.Command, args []string) (err error) {
		fromEnvironment, _ := o.variable(urlVariable)
		if line.Flags().Changed("url") {
			fromEnvironment = "" // An empty --url is a script's mistake, and must not reach some other cluster.
		}
		address := cmp.Or(o.url, fromEnvironment)
		if address == "" {
			return errors.New("name a worker with --url or $" + urlVariable + ", such as " + defaultHealthURL)
		}
		if o.cluster, err = o.access.client(o.process, address); err != nil {
			return err
		}
		o.line, o.progress = line, &terminal.Progress{Log: line.ErrOrStderr()}
		if isTerminal(line.ErrOrStderr()) {
			o.progress = &terminal.Progress{Terminal: line.ErrOrStderr()}
		}
		defer o.progress.Erase()
		warned := make(map[string]bool)
		o.cluster.Warn = func(text string) {
			if !warned[text] {
				o.say(sentence("Warning: " + text).Text())
			}
			warned[text] = true
		}
		return work(line.Context(), args)
	}
}

// say takes text that is printable already.
func (o *operator) say(text string) {
	o.progress.Erase()
	_, _ = io.WriteString(o.line.ErrOrStderr(), text)
}

func (o *operator) print(result printable) error {
	o.progress.Erase()
	return printReport(o.line.OutOrStdout(), result, o.asJSON)
}

// confirm says what will change, and returns nil if --yes or a person agrees.
func (o *operator) confirm(ctx context.Context, plan printable) error {
	o.say(plan.Text())
	if o.yes {
		return nil
	}
	in := o.line.InOrStdin()
	if file, ok := in.(*os.File); ok && !isTerminal(file) {
		return errUnasked // What a pipe holds was not written for this question.
	}
	o.say("Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(in).ReadString('\n')
		answers <- answer
	}()
	select {
	case <-ctx.Done():
		o.say("\n")
	case answer := <-answers:
		if answer == "" {
			o.say("\n")
			return errUnasked
		}
		if word := strings.ToLower(strings.TrimSpace(answer)); word == "y" || word == "yes" {
			return nil
		}
	}
	return errDeclined
}

// sentence is a plan or a message of one line.
type sentence string

func (s sentence) Text() string { return terminal.Printable(string(s)) + "\n" }
