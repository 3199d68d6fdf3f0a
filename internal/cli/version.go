package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// version is set by the linker, from the Makefile's VERSION.
var version string

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func currentVersion() versionInfo {
	var stamped string // by go install
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "(devel)" {
		stamped = build.Main.Version
	}
	return versionInfo{cmp.Or(version, stamped, "dev"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (v versionInfo) String() string {
	return fmt.Sprintf("pvkeeper %s (%s, %s)", v.Version, v.Go, v.Platform)
}

func newVersionCommand(streams genericiooptions.IOStreams) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Example: `  pvkeeper version
  pvkeeper version -o json`,
		Args: usageArgs(cobra.NoArgs),
		RunE: func(*cobra.Command, []string) error {
			info := currentVersion()
			return output.print(streams.Out, info, func() { fmt.Fprintln(streams.Out, info) })
		},
	}
	output.register(cmd)
	return cmd
}
