package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// A container of the fake kubelet's. Its pod is in the namespace "shop".
type container struct {
	podUID, pod, name string
	devices           []string
	isInit            bool
	answer            *deviceplugin.ContainerAllocateResponse
	hasEnded          bool
}

func (c *container) folder() string { return c.answer.Mounts[0].HostPath }
func (c *container) file() string   { return c.folder() + ".toml" }

// A node is a plugin together with a fake kubelet, which talks to it over real sockets. The fake
// saves and forgets allocations at the same points as the real one's device manager.
type node struct {
	deviceplugin.UnimplementedRegistrationServer
	podresources.UnimplementedPodResourcesListerServer

	t           *testing.T
	settings    settings
	stopPlugin  func()
	stopKubelet func()

	mutex         sync.Mutex // Guards the fields below.
	containers    []*container
	connection    *grpc.ClientConn
	devices       []*deviceplugin.Device // Nil unless a plugin is connected.
	lists         int
	staticManager bool
	listFails     bool
	knowsNoPods   bool     // As after a restart, until the API server answers.
	unknownPods   []string // As just after that, while it takes in one pod after another.
}

// newNode returns a node with five CPUs, on which nothing runs yet.
func newNode(t *testing.T) *node {
	t.Parallel()
	// The name of t.TempDir() can be too long for a socket.
	root, err := os.MkdirTemp("", "weft")
	must(t, err)
	n := &node{t: t, stopPlugin: func() {}, stopKubelet: func() {}, settings: settings{
		allocations:    root + "/allocations",
		containerFiles: root + "/container",
		pluginFolder:   root,
		podResources:   root + "/pods.sock",
		cpuFolder:      root + "/cpu",
		ownPod:         podName{"weft-system", "weft-abcde"},
		overcommit:     1,
		bestPriority:   1,
		shortPause:     2 * time.Millisecond,
		longPause:      2 * time.Millisecond,
		stopTimeout:    time.Minute,
		patience:       time.Hour,
	}}
	put(t, root+"/container/"+libraryName, "first library")
	put(t, root+"/container/second.so", "second library")
	put(t, root+"/cpu/online", "0-4\n")
	put(t, root+"/cpu/isolated", "\n")
	t.Cleanup(func() {
		n.stopPlugin()
		n.stopKubelet()
		must(t, os.RemoveAll(root))
	})
	return n
}

func (n *node) locked(action func()) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	action()
}

// await waits for a condition on the kubelet's fields.
func (n *node) await(what string, condition func() bool) {
	n.t.Helper()
	eventually(n.t, what, func() (holds bool) {
		n.locked(func() { holds = condition() })
		return holds
	})
}

func (n *node) awaitRegistration() {
	n.t.Helper()
	n.await("the plugin registered", func() bool { return n.devices != nil })
}

// awaitUpdates waits until the plugin has acted on the present state, several times over.
func (n *node) awaitUpdates() {
	n.t.Helper()
	var before int
	n.locked(func() { before = n.lists })
	n.await("the plugin asked for the pods", func() bool { return n.lists >= before+5 })
}

func (n *node) start() {
	n.startKubelet()
	n.startPlugin()
	n.awaitRegistration()
}

func (n *node) startPlugin() {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	s := n.settings
	go func() { ended <- run(ctx, s) }()
	n.stopPlugin = sync.OnceFunc(func() {
		cancel()
		must(n.t, <-ended)
		n.await("the plugin hung up", func() bool { return n.devices == nil })
	})
}

func (n *node) startKubelet() {
	os.Remove(filepath.Join(n.settings.pluginFolder, socketName))
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	deviceplugin.RegisterRegistrationServer(server, n)
	podresources.RegisterPodResourcesListerServer(server, n)
	var listeners []net.Listener
	for _, socket := range []string{n.settings.podResources, n.settings.pluginFolder + "/kubelet.sock"} {
		listener, err := net.Listen("unix", socket)
		must(n.t, err)
		listeners = append(listeners, listener)
		go server.Serve(listener)
	}
	n.stopKubelet = sync.OnceFunc(func() {
		server.Stop()
		for _, listener := range listeners {
			listener.Close()
		}
		n.hangUp()
	})
}

func (n *node) hangUp() {
	n.locked(func() {
		if n.connection != nil {
			n.connection.Close()
		}
		n.connection, n.devices = nil, nil
	})
}

func (n *node) Register(ctx context.Context, request *deviceplugin.RegisterRequest) (*deviceplugin.Empty, error) {
	if request.Version != "v1beta1" || request.ResourceName != "weft.io/cores" {
		return nil, errors.New("unknown version or resource")
	}
	connection, err := dial(filepath.Join(n.settings.pluginFolder, request.Endpoint))
	if err != nil {
		return nil, err
	}
	n.hangUp()
	n.locked(func() { n.connection = connection })
	plugin := deviceplugin.NewDevicePluginClient(connection)
	options, err := plugin.GetDevicePluginOptions(ctx, &deviceplugin.Empty{})
	if err != nil || options.PreStartRequired {
		return nil, errors.Join(errors.New("unexpected options"), err)
	}
	stream, err := plugin.ListAndWatch(context.Background(), &deviceplugin.Empty{})
	go func() {
		for err := err; err == nil; {
			var list *deviceplugin.ListAndWatchResponse
			list, err = stream.Recv()
			n.locked(func() {
				switch {
				case n.connection != connection:
				case err != nil:
					n.devices = nil
				default:
					n.devices = append([]*deviceplugin.Device{}, list.Devices...)
					n.save()
				}
			})
		}
	}()
	return &deviceplugin.Empty{}, err
}

func (n *node) GetAllocatableResources(context.Context, *podresources.AllocatableResourcesRequest) (*podresources.AllocatableResourcesResponse, error) {
	answer := &podresources.AllocatableResourcesResponse{}
	n.locked(func() {
		if n.staticManager {
			answer.CpuIds = []int64{1, 2, 3, 4}
		}
	})
	return answer, nil
}

func (n *node) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.lists++
	answer := &podresources.ListPodResourcesResponse{}
	if n.listFails {
		return nil, errors.New("too many requests")
	}
	if n.knowsNoPods {
		return answer, nil
	}
	n.forgetEnded()
	answer.PodResources = []*podresources.PodResources{{
		Namespace: "weft-system", Name: "weft-abcde",
		Containers: []*podresources.ContainerResources{{Name: "plugin"}},
	}}
	for _, c := range n.containers {
		if c.isInit || slices.Contains(n.unknownPods, c.pod) {
			continue
		}
		listed := &podresources.ContainerResources{Name: c.name, Devices: []*podresources.ContainerDevices{
			{ResourceName: "example.com/disk", DeviceIds: []string{"a-disk"}}}}
		// The real one also lists each device by itself, in no particular order.
		for _, id := range slices.Backward(c.devices) {
			listed.Devices = append(listed.Devices,
				&podresources.ContainerDevices{ResourceName: resourceName, DeviceIds: []string{id}})
		}
		answer.PodResources = append(answer.PodResources, &podresources.PodResources{
			Namespace: "shop", Name: c.pod, Containers: []*podresources.ContainerResources{listed}})
	}
	return answer, nil
}

func (n *node) forgetEnded() {
	n.containers = slices.DeleteFunc(n.containers, func(c *container) bool { return c.hasEnded })
}

func (n *node) save() {
	entries := []any{map[string]any{"PodUID": "other", "ResourceName": "example.com/disk"}}
	for _, c := range n.containers {
		if len(c.devices) > 0 {
			answer, _ := proto.Marshal(c.answer)
			entries = append(entries, map[string]any{
				"PodUID": c.podUID, "ContainerName": c.name, "ResourceName": resourceName,
				"DeviceIDs": map[string]any{"-1": c.devices}, "AllocResp": answer})
		}
	}
	text, _ := json.Marshal(map[string]any{"Checksum": 1, "Data": map[string]any{
		"PodDeviceEntries": entries, "RegisteredDevices": map[string]any{resourceName: nil}}})
	// These fail only after the test has removed the folder.
	path := filepath.Join(n.settings.pluginFolder, checkpointName)
	os.WriteFile(path+".new", text, 0o600)
	os.Rename(path+".new", path)
}

func (n *node) allocate(devices ...string) (*deviceplugin.ContainerAllocateResponse, error) {
	var plugin deviceplugin.DevicePluginClient
	n.locked(func() { plugin = deviceplugin.NewDevicePluginClient(n.connection) })
	answer, err := plugin.Allocate(context.Background(), &deviceplugin.AllocateRequest{
		ContainerRequests: []*deviceplugin.ContainerAllocateRequest{{DevicesIds: devices}}})
	if err != nil {
		return nil, err
	}
	return answer.ContainerResponses[0], nil
}

func (n *node) admit(c container) *container {
	n.t.Helper()
	var err error
	c.answer, err = n.allocate(c.devices...)
	must(n.t, err)
	n.locked(func() {
		n.forgetEnded()
		n.containers = append(n.containers, &c)
		n.save()
	})
	return &c
}

// admitCache admits a pod with one container, and waits until its allocation has the pod's name.
func (n *node) admitCache(pod string, devices ...string) *container {
	n.t.Helper()
	c := n.admit(container{podUID: "uid-" + pod, pod: pod, name: "cache", devices: devices})
	n.awaitLabels(c)
	return c
}

func (n *node) end(c *container) { n.locked(func() { c.hasEnded = true }) }

func (n *node) allocationOf(c *container) allocation {
	n.t.Helper()
	content, err := store{folder: n.settings.allocations}.read(filepath.Base(c.folder()))
	must(n.t, err)
	return content
}

func (n *node) awaitLabels(c *container) {
	n.t.Helper()
	eventually(n.t, "the allocation got its labels", func() bool {
		content := n.allocationOf(c)
		return content.Namespace == "shop" && content.Pod == c.pod && content.Container == c.name
	})
}

func (n *node) awaitRemoval(c *container) {
	n.t.Helper()
	eventually(n.t, "the allocation was removed", func() bool {
		return !exists(c.file()) && !exists(c.folder())
	})
}

func (n *node) expectKept(c *container) {
	n.t.Helper()
	n.awaitUpdates()
	if !exists(c.file()) || !exists(filepath.Join(c.folder(), libraryName)) {
		n.t.Fatalf("the allocation of %s/%s was removed", c.pod, c.name)
	}
}
