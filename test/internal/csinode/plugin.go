package csinode

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// Plugin mounts attached ext4 disks for one kubelet.
type Plugin struct {
	csi.UnimplementedNodeServer
	registration.UnimplementedRegistrationServer

	Node       string
	KubeletDir string
	Bus        Bus
}

// The kubelet registers whatever listens in this directory. One socket serves both protocols.
func (p *Plugin) socket() string {
	return filepath.Join(p.KubeletDir, "plugins_registry", DriverName+".sock")
}

// Serve registers with the kubelet and answers it for ever.
func (p *Plugin) Serve() error {
	// A power cut leaves the old socket behind.
	if err := errors.Join(os.MkdirAll(filepath.Dir(p.socket()), 0o750), os.RemoveAll(p.socket())); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", p.socket())
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	csi.RegisterNodeServer(server, p)
	registration.RegisterRegistrationServer(server, p)
	return server.Serve(listener)
}

// GetInfo introduces the plugin to the kubelet.
func (p *Plugin) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: DriverName, Endpoint: p.socket(), SupportedVersions: []string{"1.0.0"}}, nil
}

// NotifyRegistrationStatus accepts any outcome: the kubelet tries again by itself.
func (*Plugin) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

// NodeGetInfo gives the ID that the attacher finds in the node's CSINode.
func (p *Plugin) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: MachineID(p.Node)}, nil
}

// NodeGetCapabilities asks for one mount of the device for each node, and a bind mount for each pod.
func (*Plugin) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	stage := &csi.NodeServiceCapability_RPC{Type: csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME}
	return &csi.NodeGetCapabilitiesResponse{Capabilities: []*csi.NodeServiceCapability{{Type: &csi.NodeServiceCapability_Rpc{Rpc: stage}}}}, nil
}

// NodeStageVolume mounts the disk, if it is attached here.
func (p *Plugin) NodeStageVolume(_ context.Context, r *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	device, faults := p.Bus.Device(r.GetVolumeId(), MachineID(p.Node)), p.Bus.faults(r.GetVolumeId())
	if _, err := os.Stat(device); err != nil || faults.NoDeviceOn == p.Node {
		return nil, status.Errorf(codes.NotFound, "Failed to find device path %s", device)
	}
	if faults.MountError != "" {
		return nil, status.Error(codes.Internal, faults.MountError)
	}
	return &csi.NodeStageVolumeResponse{}, mountOnce(r.GetStagingTargetPath(), func(target string) error {
		return unix.Mount(device, target, "ext4", 0, "")
	})
}

// NodeUnstageVolume unmounts the disk.
func (*Plugin) NodeUnstageVolume(_ context.Context, r *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	return &csi.NodeUnstageVolumeResponse{}, unmount(r.GetStagingTargetPath())
}

// NodePublishVolume gives a pod its view of the mounted disk.
func (p *Plugin) NodePublishVolume(_ context.Context, r *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	source := r.GetStagingTargetPath()
	if !mounted(source) {
		return nil, status.Errorf(codes.FailedPrecondition, "%s is not staged", r.GetVolumeId())
	}
	return &csi.NodePublishVolumeResponse{}, mountOnce(r.GetTargetPath(), func(target string) error {
		if p.Bus.faults(r.GetVolumeId()).ChownTime > 0 {
			return mountSlow(source, target, func() Faults { return p.Bus.faults(r.GetVolumeId()) })
		}
		if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil || !r.GetReadonly() {
			return err
		}
		return unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
	})
}

// NodeUnpublishVolume removes a pod's view.
func (*Plugin) NodeUnpublishVolume(_ context.Context, r *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	if err := unmount(r.GetTargetPath()); err != nil {
		return nil, err
	}
	if err := os.Remove(r.GetTargetPath()); !errors.Is(err, os.ErrNotExist) {
		return &csi.NodeUnpublishVolumeResponse{}, err
	}
	return &csi.NodeUnpublishVolumeResponse{}, nil
}

func mountOnce(target string, mount func(target string) error) error {
	if err := os.MkdirAll(target, 0o750); err != nil || mounted(target) {
		return err
	}
	return mount(target)
}

func unmount(target string) error {
	if !mounted(target) {
		return nil
	}
	return unix.Unmount(target, unix.MNT_DETACH)
}

// mounted asks no file system: a process that is killed while it waits for its own FUSE server never ends.
func mounted(dir string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, dir, unix.AT_STATX_DONT_SYNC, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
