package cli

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// outputFlag is -o. Its zero value prints for people.
type outputFlag struct{ json bool }

func (o *outputFlag) register(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "print the result as `json` or text")
}

func (o *outputFlag) Type() string { return "format" }

func (o *outputFlag) String() string {
	if o.json {
		return "json"
	}
	return "text"
}

func (o *outputFlag) Set(format string) error {
	if format != "json" && format != "text" {
		return errors.New("use json or text")
	}
	o.json = format == "json"
	return nil
}

// print writes result as JSON, or calls forPeople.
func (o *outputFlag) print(w io.Writer, result any, forPeople func()) error {
	if !o.json {
		forPeople()
		return nil
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(result)
}
