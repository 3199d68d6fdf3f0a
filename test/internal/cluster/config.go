package cluster

import (
	"bytes"
	"embed"
	"os"
	"path/filepath"
	"text/template"
)

//go:embed config
var configFiles embed.FS

var configTemplates = template.Must(template.ParseFS(configFiles, "config/*"))

// render writes a file from the template of the same name.
func render(file string, data any) error {
	var content bytes.Buffer
	if err := configTemplates.ExecuteTemplate(&content, filepath.Base(file), data); err != nil {
		return err
	}
	return os.WriteFile(file, content.Bytes(), 0o755)
}
