package image

import (
	"context"
	_ "embed"
	"os/exec"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

//go:embed nginx.conf
var nginxConf []byte

// Busybox has a shell and the usual commands.
func Busybox() *Image {
	img := withShell(v1.Config{Cmd: []string{"sh"}})
	// Debian's busybox has a find without -delete, which Kubernetes' built-in recycler needs.
	// Its shell prefers its own commands, so a script must ask for /bin/find.
	img.program("find")
	img.applets()
	return img
}

// Pause holds a pod's namespaces open.
func Pause() *Image {
	img := withShell(v1.Config{Entrypoint: []string{"sh", "-c", "trap exit TERM; sleep 999999999 & wait"}})
	img.applets()
	return img
}

// Nginx serves /usr/share/nginx/html on port 80, as the stock image does.
func Nginx() *Image {
	img := withShell(v1.Config{Cmd: []string{"nginx", "-g", "daemon off;"}})
	img.program("nginx")
	img.applets()
	img.file("/etc/nginx/nginx.conf", 0o644, nginxConf)
	img.file("/etc/passwd", 0o644, []byte("root:x:0:0::/:/bin/sh\nnginx:x:101:101::/:/bin/false\n"))
	img.file("/etc/group", 0o644, []byte("root:x:0:\nnginx:x:101:\n"))
	for _, dir := range []string{"/usr/share/nginx/html", "/var/lib/nginx", "/var/log/nginx"} {
		img.dir(dir, 0o755)
	}
	return img
}

func withShell(config v1.Config) *Image {
	config.Env = []string{"PATH=/bin"}
	img := newImage(config)
	img.dir("/tmp", 0o1777)
	img.program("busybox")
	return img
}

// applets links busybox's commands, but for those that the image has already.
func (img *Image) applets() {
	list, err := exec.CommandContext(context.Background(), "busybox", "--list").Output()
	img.fail(err)
	for applet := range strings.FieldsSeq(string(list)) {
		img.link("/bin/"+applet, "busybox")
	}
}

var absolutePath = regexp.MustCompile(`/\S+`)

// program copies a program on this machine's PATH to /bin, with its shared libraries.
func (img *Image) program(name string) {
	path, err := exec.LookPath(name)
	img.fail(err)
	img.copy("/bin/"+name, 0o755, path)
	// ldd fails for a static program, which needs nothing more.
	libraries, _ := exec.CommandContext(context.Background(), "ldd", path).Output()
	for _, library := range absolutePath.FindAllString(string(libraries), -1) {
		img.copy(library, 0o755, library)
	}
}
