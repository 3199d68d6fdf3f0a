package cli

import (
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
)

const pluginName = "kubectl pvkeeper"

// invokeAs sets root's arguments, and adapts it to the names under which kubectl runs a plugin.
func invokeAs(root *cobra.Command, program string, args []string) {
	switch filepath.Base(program) {
	case "kubectl-pvkeeper":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: pluginName}
		visit(root, func(cmd *cobra.Command) {
			cmd.Example = exampleCommand.ReplaceAllString(cmd.Example, "${1}"+pluginName+" ")
		})
	case "kubectl_complete-pvkeeper":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
}

var exampleCommand = regexp.MustCompile(`(?m)^( *)pvkeeper `)

func visit(cmd *cobra.Command, f func(*cobra.Command)) {
	f(cmd)
	for _, sub := range cmd.Commands() {
		visit(sub, f)
	}
}
