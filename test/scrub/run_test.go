//go:build linux

package scrub

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pvkeeper/pvkeeper/internal/rounds"
	"github.com/pvkeeper/pvkeeper/scrubber"
)

// result is a finished command.
type result struct {
	tb             testing.TB
	stdout, stderr string
	code           int
}

func run(tb testing.TB, cmd *exec.Cmd) result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	require.NotNil(tb, cmd.ProcessState, "%v", err)
	return result{tb, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (r result) exits(code int) result {
	r.tb.Helper()
	require.Equal(r.tb, code, r.code, "stdout: %s\nstderr: %s", r.stdout, r.stderr)
	return r
}

type summary struct {
	Clean                 bool
	Removed, BlockedTotal int
	Blocked               []struct {
		Path, Error string
		UID, GID    int
	}
}

func (r result) json() (s summary) {
	r.tb.Helper()
	require.NoError(r.tb, json.Unmarshal([]byte(r.stdout), &s), r.stdout)
	return s
}

func scrub(args ...string) *exec.Cmd {
	return exec.Command(program, append([]string{"scrub"}, args...)...)
}

func as(id rounds.Identity, cmd *exec.Cmd, groups ...int64) *exec.Cmd {
	credential := &syscall.Credential{Uid: uint32(id.UID), Gid: uint32(id.GID)}
	for _, gid := range groups {
		credential.Groups = append(credential.Groups, uint32(gid))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	return cmd
}

func user(uid int64) rounds.Identity { return rounds.Identity{UID: uid, GID: uid} }

// under runs cmd through a wrapper such as setpriv or prlimit.
func under(cmd *exec.Cmd, wrapper ...string) *exec.Cmd {
	return exec.Command(wrapper[0], slices.Concat(wrapper[1:], cmd.Args)...)
}

// powerless leaves root the means to change identity, but no power over files, as root_squash does.
func powerless(cmd *exec.Cmd) *exec.Cmd {
	return under(cmd, "setpriv", "--bounding-set=-all,+setuid,+setgid")
}

// recycling plays the controller's and the kubelet's parts in a scrub.
type recycling struct {
	job        rounds.Job
	limits     rounds.Limits
	remembered []rounds.Identity
	// container makes one pass and returns its termination message. Nil starts the real program.
	container func(state rounds.State, id rounds.Identity) string
	// workers is for inProcess.
	workers int
	// pods are the passes of each round so far.
	pods [][]rounds.Identity
}

func recycle(tb testing.TB, dir string, limits rounds.Limits) (rounds.Outcome, *recycling) {
	tb.Helper()
	r := &recycling{job: rounds.Job{Path: dir}, limits: limits}
	return r.finish(tb, r.start()), r
}

func (r *recycling) start() rounds.State { return rounds.Start(r.remembered, r.limits) }

func (r *recycling) finish(tb testing.TB, state rounds.State) rounds.Outcome {
	tb.Helper()
	for range 500 {
		outcome := r.pod(tb, state)
		if outcome.Clean != nil || outcome.Blocked != nil {
			return outcome
		}
		state = outcome.State
	}
	require.FailNow(tb, "the rounds never end", "%v", r.pods)
	return rounds.Outcome{}
}

// pod runs one round, from a state that has been through the PV's annotation.
func (r *recycling) pod(tb testing.TB, planned rounds.State) rounds.Outcome {
	tb.Helper()
	stored, err := json.Marshal(planned)
	require.NoError(tb, err)
	require.Less(tb, len(stored), 2048)
	var state rounds.State
	require.NoError(tb, json.Unmarshal(stored, &state))

	r.pods = append(r.pods, state.Passes)
	var messages []string
	for _, id := range state.Passes {
		require.True(tb, r.limits.RunAs != nil || r.limits.Allows(id.UID), "planned a pass as %s", id)
		require.Equal(tb, id.UID == 0, state.Root(), "UID 0 shares a pod: %v", state.Passes)
		container := r.container
		if container == nil {
			container = func(state rounds.State, id rounds.Identity) string { return r.startContainer(tb, state, id) }
		}
		message := container(state, id)
		require.LessOrEqual(tb, len(message), min(4096, 12288/len(state.Passes)))
		messages = append(messages, message)
	}
	return rounds.Next(state, r.limits, messages)
}

func (r *recycling) startContainer(tb testing.TB, state rounds.State, id rounds.Identity) string {
	tb.Helper()
	dir := tempDir(tb)
	fill(tb, dir, "log 0666 0")
	kubelet := strings.NewReplacer("/dev/termination-log", filepath.Join(dir, "log"), "$$", "$")
	var args []string
	for _, arg := range state.Args(r.job) {
		args = append(args, kubelet.Replace(arg))
	}
	cmd := exec.Command(program, args...)
	if state.Root() {
		cmd = under(cmd, "setpriv", "--bounding-set=-all,+dac_override,+fowner")
	}
	run(tb, as(id, cmd, state.Groups...)).exits(0)
	message, err := os.ReadFile(filepath.Join(dir, "log"))
	require.NoError(tb, err)
	return string(message)
}

// inProcess makes passes a hundred times faster, by changing the identity of
// the whole test process. It is for tests that are not parallel.
func (r *recycling) inProcess(tb testing.TB) {
	r.container = func(state rounds.State, id rounds.Identity) string {
		var limit int
		_, err := fmt.Sscanf(state.Args(r.job)[2], "--report-limit=%d", &limit)
		require.NoError(tb, err)
		groups := []int{int(id.GID)}
		for _, gid := range state.Groups {
			groups = append(groups, int(gid))
		}
		defer func() {
			require.NoError(tb, syscall.Seteuid(0))
			require.NoError(tb, syscall.Setegid(0))
			require.NoError(tb, syscall.Setgroups(nil))
		}()
		require.NoError(tb, syscall.Setgroups(groups))
		require.NoError(tb, syscall.Setegid(int(id.GID)))
		require.NoError(tb, syscall.Seteuid(int(id.UID)))
		volume := scrubber.Directory(r.job.Path)
		defer volume.Close()
		opts := state.Options(r.job)
		opts.Workers = r.workers
		report, err := volume.Scrub(tb.Context(), opts)
		return string(rounds.Encode(report, err, limit))
	}
}

func (r *recycling) usedRoot() bool {
	return slices.ContainsFunc(r.pods, func(passes []rounds.Identity) bool { return passes[0].UID == 0 })
}

func requireClean(tb testing.TB, outcome rounds.Outcome) {
	tb.Helper()
	if outcome.Blocked != nil {
		require.FailNow(tb, outcome.Blocked.Message("test"))
	}
}

// requireBlocked returns the message.
func requireBlocked(tb testing.TB, outcome rounds.Outcome, reason string) string {
	tb.Helper()
	require.NotNil(tb, outcome.Blocked, "the volume was declared clean")
	message := outcome.Blocked.Message("data-07")
	require.Equal(tb, reason, outcome.Blocked.Reason, message)
	return message
}

// stream is the standard error of a running command.
type stream struct {
	tb    testing.TB
	cmd   *exec.Cmd
	lines *bufio.Scanner
}

func start(tb testing.TB, cmd *exec.Cmd) stream {
	tb.Helper()
	stderr, err := cmd.StderrPipe()
	require.NoError(tb, err)
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return stream{tb, cmd, bufio.NewScanner(stderr)}
}

// await returns the next line that has text in it.
func (s stream) await(text string) string {
	s.tb.Helper()
	var seen []string
	for s.lines.Scan() {
		if seen = append(seen, s.lines.Text()); strings.Contains(s.lines.Text(), text) {
			return s.lines.Text()
		}
	}
	require.FailNow(s.tb, "the command ended without saying "+text, "%q", seen)
	return ""
}

func (s stream) exits(code int) {
	s.tb.Helper()
	var rest []string
	for s.lines.Scan() {
		rest = append(rest, s.lines.Text())
	}
	_ = s.cmd.Wait()
	require.Equal(s.tb, code, s.cmd.ProcessState.ExitCode(), "%q", rest)
}
