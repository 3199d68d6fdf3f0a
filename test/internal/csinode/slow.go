package csinode

import (
	"context"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// mountSlow shows source at target with slow changes of ownership, so that the
// kubelet's real walk over a few files takes as long as one over millions.
func mountSlow(source, target string, faults func() Faults) error {
	root := &slowFile{LoopbackNode: &fs.LoopbackNode{RootData: &fs.LoopbackRoot{Path: source}}, faults: faults}
	_, err := fs.Mount(target, root, &fs.Options{MountOptions: fuse.MountOptions{AllowOther: true, DirectMountStrict: true}})
	return err
}

type slowFile struct {
	*fs.LoopbackNode
	faults func() Faults
}

func (f *slowFile) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &slowFile{LoopbackNode: child.(*fs.LoopbackNode), faults: f.faults}
}

func (f *slowFile) Setattr(ctx context.Context, file fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	if _, chown := in.GetGID(); chown {
		time.Sleep(f.faults().ChownTime)
	}
	return f.LoopbackNode.Setattr(ctx, file, in, out)
}
