package main

import (
	"context"
	"fmt"
	"log"
	"path"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

const (
	// Where a container sees its allocation's folder. Weft looks for the arbiter there by default.
	mountPoint = "/run/weft"

	staticCPUManagerRefusal = "this node offers no " + resourceName + ": the kubelet's static CPU " +
		"manager hands out the same CPUs as the arbiter; set cpuManagerPolicy: none"
)

// A signalChannel wakes one goroutine. Signals that come while it is busy count as one.
type signalChannel chan struct{}

func newSignalChannel() signalChannel { return make(signalChannel, 1) }

func (c signalChannel) send() {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A service answers the calls of one run of the kubelet. serveKubelet owns it, and gRPC calls it
// on goroutines of its own.
type service struct {
	deviceplugin.UnimplementedDevicePluginServer

	settings    settings
	allocations store
	pods        podresources.PodResourcesListerClient
	refusing    atomic.Bool

	resend    signalChannel           // Makes the service send its list of devices again.
	allocated signalChannel           // Says that there is a new allocation.
	watching  signalChannel           // Says that the kubelet has been sent the list of devices.
	hangUp    context.CancelCauseFunc // Says that the kubelet no longer watches that list.
}

// The plugin does not ask for PreStartContainer, since no container could then restart while the
// plugin is down.
func (*service) GetDevicePluginOptions(context.Context, *deviceplugin.Empty) (*deviceplugin.DevicePluginOptions, error) {
	return &deviceplugin.DevicePluginOptions{}, nil
}

func (s *service) ListAndWatch(_ *deviceplugin.Empty, stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	err := s.watch(stream)
	s.hangUp(err)
	return err
}

func (s *service) watch(stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	devices, err := s.listDevices(stream.Context())
	if err != nil {
		return err
	}
	for {
		if err := stream.Send(&deviceplugin.ListAndWatchResponse{Devices: devices}); err != nil {
			return fmt.Errorf("cannot send the kubelet the list of devices: %w", err)
		}
		s.watching.send()
		select {
		case <-s.resend:
		case <-stream.Context().Done():
			return errKubeletLeft
		}
	}
}

func (s *service) listDevices(ctx context.Context) ([]*deviceplugin.Device, error) {
	count, err := capacity(s.settings)
	if err != nil {
		return nil, err
	}
	// The kubelet answers this truly only once it has started its CPU manager, which it has by the
	// time that it accepts plugins. A change of policy needs a restart of the kubelet.
	static, err := hasStaticCPUManager(ctx, s.pods)
	if err != nil {
		return nil, err
	}
	s.refusing.Store(static)

	health := deviceplugin.Healthy
	switch {
	case static:
		health = deviceplugin.Unhealthy
		log.Print(staticCPUManagerRefusal)
	case count == 0:
		log.Printf("this node offers no %s: all of its CPUs are reserved or isolated", resourceName)
	default:
		log.Printf("offering %d of %s", count, resourceName)
	}
	devices := make([]*deviceplugin.Device, count)
	for i := range devices {
		devices[i] = &deviceplugin.Device{ID: fmt.Sprint("core-", i), Health: health}
	}
	return devices, nil
}

func (s *service) Allocate(_ context.Context, request *deviceplugin.AllocateRequest) (*deviceplugin.AllocateResponse, error) {
	if s.refusing.Load() {
		return nil, status.Error(codes.FailedPrecondition, staticCPUManagerRefusal)
	}
	// If a later container fails, the tracker removes the allocations of the earlier ones.
	defer s.allocated.send()

	response := &deviceplugin.AllocateResponse{}
	for _, container := range request.ContainerRequests {
		cores := len(container.DevicesIds)
		if cores == 0 {
			return nil, status.Error(codes.InvalidArgument, "the request names no device")
		}
		name, err := s.allocations.create(allocation{
			Version:      allocationVersion,
			MaxCores:     cores,
			BestPriority: s.settings.bestPriority,
		})
		if err != nil {
			err = fmt.Errorf("cannot make an allocation of %s: %w", resourceName, err)
			log.Print(err)
			return nil, err
		}
		response.ContainerResponses = append(response.ContainerResponses,
			&deviceplugin.ContainerAllocateResponse{
				Envs: map[string]string{"LD_PRELOAD": path.Join(mountPoint, libraryName)},
				Mounts: []*deviceplugin.Mount{{
					HostPath:      s.allocations.folderOf(name),
					ContainerPath: mountPoint,
					ReadOnly:      true,
				}},
			})
	}
	return response, nil
}
