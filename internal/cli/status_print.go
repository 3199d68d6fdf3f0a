package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/pvkeeper/pvkeeper/internal/text"
)

// print shows o. Tables leave out the rows that shown, if there is one, had already.
func (c *statusCommand) print(o, shown *overview) error {
	out := c.streams.Out
	switch c.format {
	case "json":
		return (&outputFlag{json: true}).print(out, o, nil)
	case "yaml":
		document, err := yaml.Marshal(o)
		fmt.Fprintf(out, "---\n%s", document)
		return err
	}
	if shown == nil {
		shown = &overview{}
		c.introduce(o)
	}
	volumes, syncs := changes(o.Volumes, shown.Volumes), changes(o.Syncs, shown.Syncs)
	blocks := []string{table(volumes, c.format == "wide"), table(syncs, c.format == "wide")}
	blocks = slices.Concat(blocks, problems(volumes), problems(syncs))
	_, err := io.WriteString(out, strings.Join(slices.DeleteFunc(blocks, func(b string) bool { return b == "" }), "\n"))
	return err
}

func (c *statusCommand) introduce(o *overview) {
	for _, kind := range o.Unchecked {
		fmt.Fprintf(c.streams.ErrOut, "You may not list %s, so they are left out.\n", kind)
	}
	if len(o.Volumes)+len(o.Syncs) > 0 {
		return
	}
	if c.all {
		fmt.Fprintln(c.streams.ErrOut, "No volumes or ContentSyncs found.")
	} else {
		fmt.Fprintf(c.streams.ErrOut, "No volumes found, and no ContentSyncs in namespace %s; -A shows all namespaces.\n", c.namespace)
	}
}

type statusRow interface {
	comparable
	id() string
	status() standing
	// cells returns pairs of a heading and a value.
	cells(wide bool) []string
}

func (s standing) status() standing { return s }

func (r volumeRow) id() string { return "pv/" + r.Name }

func (r volumeRow) cells(wide bool) []string {
	cells := []string{"VOLUME", r.Name, "STATE", r.State, "REASON", r.Reason, "CLAIM", r.Claim, "SCRUBBED", ago(r.LastScrub)}
	if wide {
		cells = append(cells, "PHASE", r.Phase, "CLASS", r.StorageClass, "MESSAGE", r.Message)
	}
	return cells
}

func (r syncRow) id() string { return "contentsync " + r.Namespace + "/" + r.Name }

func (r syncRow) cells(wide bool) []string {
	if r.Suspended {
		r.Schedule = "suspended"
	}
	cells := []string{"NAMESPACE", r.Namespace, "SYNC", r.Name, "STATE", r.State, "REASON", r.Reason, "REVISION", r.Revision, "SYNCED", ago(r.LastSuccess)}
	if wide {
		cells = append(cells, "SCHEDULE", r.Schedule, "SOURCE", r.Source, "MESSAGE", r.Message)
	}
	return cells
}

func ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return duration.HumanDuration(time.Since(t))
}

func changes[R statusRow](rows, shown []R) []R {
	seen := make(map[R]bool, len(shown))
	for _, row := range shown {
		seen[row] = true
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row R) bool { return seen[row] })
}

func table[R statusRow](rows []R, wide bool) string {
	var b strings.Builder
	w := printers.GetNewTabWriter(&b)
	for i, row := range rows {
		var headings, values []string
		for pair := range slices.Chunk(row.cells(wide), 2) {
			firstLine, _, _ := strings.Cut(pair[1], "\n")
			headings, values = append(headings, pair[0]), append(values, cmp.Or(text.Line(firstLine), "-"))
		}
		if i == 0 {
			fmt.Fprintln(w, strings.Join(headings, "\t"))
		}
		fmt.Fprintln(w, strings.Join(values, "\t"))
	}
	_ = w.Flush() // A Builder cannot fail.
	return b.String()
}

func problems[R statusRow](rows []R) []string {
	var paragraphs []string
	for _, row := range rows {
		if s := row.status(); s.isProblem() {
			lead := row.id() + " is " + strings.ToLower(s.State) + ": "
			paragraphs = append(paragraphs, text.Lines(lead+strings.TrimPrefix(s.Message, lead))+"\n")
		}
	}
	return paragraphs
}
