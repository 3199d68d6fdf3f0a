package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

var errDeclined = errors.New("not confirmed; nothing was changed")

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// confirm asks before a change that cannot be undone. Off a terminal, only --yes agrees.
func confirm(ctx context.Context, streams genericiooptions.IOStreams, yes bool, question string) error {
	if yes {
		return nil
	}
	if !isTerminal(streams.In) {
		return usagef("there is no terminal to confirm on; pass --yes to go ahead")
	}
	fmt.Fprintf(streams.ErrOut, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		var answer string
		_, _ = fmt.Fscanln(streams.In, &answer) // No answer is a no.
		answers <- strings.ToLower(answer)
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errDeclined
}
