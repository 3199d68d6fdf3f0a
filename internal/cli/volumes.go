package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pvkeeper/pvkeeper/internal/text"
)

// persistent outlasts the burst of writes that a PV gets while it is being borrowed.
var persistent = wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 1}

// volumeNames takes PVs as kubectl prints them too, and each once.
func volumeNames(args []string) []string {
	var names []string
	for _, name := range args {
		for _, kind := range []string{"pv/", "persistentvolume/", "persistentvolumes/"} {
			name = strings.TrimPrefix(name, kind)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// volumeResult is what recycle or adopt did with one PV.
type volumeResult struct {
	Name    string `json:"name"`
	Claim   string `json:"claim,omitempty"`
	Result  string `json:"result"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

const resultFailed = "failed"

// failOn records err, if there is one, and returns it.
func (r *volumeResult) failOn(err error) error {
	if err != nil {
		r.Result, r.Message = resultFailed, err.Error()
	}
	return err
}

func printVolumes(w io.Writer, output *outputFlag, results []volumeResult, dryRun bool) error {
	document := struct {
		DryRun  bool           `json:"dryRun"`
		Volumes []volumeResult `json:"volumes"`
	}{dryRun, append([]volumeResult{}, results...)}
	return output.print(w, document, func() {
		for _, r := range results {
			line := "pv/" + r.Name + " " + r.Result
			if dryRun {
				line = "pv/" + r.Name + " would be " + r.Result
			}
			// A failure is told in full on stderr.
			if r.Message != "" && r.Result != resultFailed {
				line += ": " + r.Message
			}
			fmt.Fprintln(w, text.Lines(line))
		}
	})
}
