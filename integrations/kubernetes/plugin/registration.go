package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

const socketName = "weft.sock"

var errKubeletLeft = errors.New("the kubelet has stopped or restarted")

// serveKubelet registers with the kubelet, and serves it until it goes away or stop ends. It
// returns the reason. A kubelet that starts forgets all plugins and deletes their sockets, so each
// call makes a new one.
func serveKubelet(stop context.Context, s settings, allocations store) error {
	connected, hangUp := context.WithCancelCause(context.Background())
	defer hangUp(nil)
	// What is left to do after the signal to stop must not hold up the pod's end.
	defer context.AfterFunc(stop, func() {
		time.AfterFunc(s.stopTimeout, func() { hangUp(nil) })
	})()

	connection, err := dial(s.podResources)
	if err != nil {
		return err
	}
	defer connection.Close()
	plugin := &service{
		settings:    s,
		allocations: allocations,
		pods:        podresources.NewPodResourcesListerClient(connection),
		resend:      newSignalChannel(),
		allocated:   newSignalChannel(),
		watching:    newSignalChannel(),
		hangUp:      hangUp,
	}

	socket := filepath.Join(s.pluginFolder, socketName)
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	// Closing the listener removes the socket. The server does that only if it came to serve.
	defer listener.Close()
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	defer server.Stop()
	deviceplugin.RegisterDevicePluginServer(server, plugin)
	go func() { hangUp(server.Serve(listener)) }()

	if err := register(connected, s.pluginFolder); err != nil {
		return fmt.Errorf("cannot register with the kubelet: %w", err)
	}
	select {
	case <-plugin.watching:
	case <-connected.Done():
		return context.Cause(connected)
	case <-time.After(2 * callTimeout):
		return errors.New("the kubelet did not ask for the list of devices")
	}

	pods := newTracker(s, allocations, plugin.pods, plugin.resend.send)
	for {
		pause := s.longPause
		if pods.update(connected) {
			pause = s.shortPause
		}
		select {
		case <-time.After(pause):
		case <-plugin.allocated:
		case <-connected.Done():
			return context.Cause(connected)
		case <-stop.Done():
			// The chart may be being removed, so leave nothing of the pods that have just ended.
			for tries := 0; pods.update(connected) && tries < 4; tries++ {
				time.Sleep(s.shortPause)
			}
			return stop.Err()
		}
		if _, err := os.Lstat(socket); err != nil {
			return errKubeletLeft
		}
	}
}

func register(ctx context.Context, pluginFolder string) error {
	connection, err := dial(filepath.Join(pluginFolder, filepath.Base(deviceplugin.KubeletSocket)))
	if err != nil {
		return err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = deviceplugin.NewRegistrationClient(connection).Register(ctx, &deviceplugin.RegisterRequest{
		Version:      deviceplugin.Version,
		Endpoint:     socketName,
		ResourceName: resourceName,
		Options:      &deviceplugin.DevicePluginOptions{},
	})
	return err
}
