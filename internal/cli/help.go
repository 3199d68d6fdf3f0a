package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// fromKubectl marks a flag that help names but does not explain: there are twenty, and users know them.
const fromKubectl = "kubectl"

// printUsage stands in for cobra's template, to keep a command's own flags from being lost among kubectl's.
func printUsage(cmd *cobra.Command) error {
	w := cmd.OutOrStderr()
	usage := cmd.UseLine()
	if cmd.HasAvailableSubCommands() {
		usage = cmd.CommandPath() + " COMMAND"
	}
	section(w, "Usage", "  "+usage)
	section(w, "Examples", cmd.Example)
	var commands strings.Builder
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(&commands, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
		}
	}
	section(w, "Commands", commands.String())

	own, kubectls := pflag.NewFlagSet("", pflag.ContinueOnError), false
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if _, marked := f.Annotations[fromKubectl]; marked {
			kubectls = true
		} else if f.Name != "help" {
			own.AddFlag(f)
		}
	})
	section(w, "Flags", own.FlagUsages())
	if kubectls {
		fmt.Fprintln(w, "It also takes kubectl's flags, such as -n, --context, --kubeconfig and --as.")
	}
	return nil
}

func section(w io.Writer, title, body string) {
	if body != "" {
		fmt.Fprintf(w, "%s:\n%s\n\n", title, strings.TrimRight(body, "\n"))
	}
}
