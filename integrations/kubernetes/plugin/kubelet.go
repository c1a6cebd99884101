package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

const (
	checkpointName = "kubelet_internal_checkpoint"
	// How long the kubelet may take over a call. It is slow while it starts on a busy node.
	callTimeout = 30 * time.Second
	// The list of pods names every device of every plugin, which can exceed gRPC's default limit.
	largestAnswer = 64 << 20
)

type podName struct{ namespace, name string }

type containerName struct {
	pod  podName
	name string
}

func dial(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestAnswer)))
}

// hasStaticCPUManager asks whether the kubelet hands out CPUs itself. With the policy "none" it
// reports no CPUs as its own to allocate.
func hasStaticCPUManager(ctx context.Context, api podresources.PodResourcesListerClient) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := api.GetAllocatableResources(ctx, &podresources.AllocatableResourcesRequest{})
	if err != nil {
		return false, fmt.Errorf("cannot ask the kubelet about its CPU manager: %w", err)
	}
	return len(answer.CpuIds) > 0, nil
}

// A listing is the answer of the pod-resources API: each container on the node, with the sorted
// IDs of its devices of our resource. It leaves out init containers other than sidecars. After a
// restart, the kubelet also leaves out every pod that it has yet to hear of from the API server.
type listing map[containerName][]string

func listContainers(ctx context.Context, api podresources.PodResourcesListerClient) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := api.List(ctx, &podresources.ListPodResourcesRequest{})
	if err != nil {
		return nil, fmt.Errorf("cannot ask the kubelet for its pods: %w", err)
	}
	containers := listing{}
	for _, pod := range answer.PodResources {
		for _, container := range pod.Containers {
			var ids []string
			for _, devices := range container.Devices {
				if devices.ResourceName == resourceName {
					ids = append(ids, devices.DeviceIds...)
				}
			}
			slices.Sort(ids)
			containers[containerName{podName{pod.Namespace, pod.Name}, container.Name}] = ids
		}
	}
	return containers, nil
}

func (l listing) hasPod(pod podName) bool {
	for container := range l {
		if container.pod == pod {
			return true
		}
	}
	return false
}

// A record is what the kubelet has saved about one of the plugin's answers to Allocate.
type record struct {
	podUID    string
	container string
	devices   []string // Sorted.
}

// readCheckpoint returns the kubelet's records, by the name of the allocation.
//
// The kubelet gives a saved answer to each new run of a container, so this file is what says which
// folders it may still mount. Its format is no API. Anything unexpected is therefore an error, on
// which the caller removes nothing.
func readCheckpoint(pluginFolder string) (map[string]record, error) {
	path := filepath.Join(pluginFolder, checkpointName)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct {
		Data struct {
			PodDeviceEntries  json.RawMessage
			RegisteredDevices map[string][]string
		}
	}
	var entries []struct {
		PodUID, ContainerName, ResourceName string
		DeviceIDs                           map[string][]string // By NUMA node.
		AllocResp                           []byte
	}
	// In two steps, so that a missing list is an error and not an empty list.
	if err = json.Unmarshal(text, &file); err == nil {
		err = json.Unmarshal(file.Data.PodDeviceEntries, &entries)
	}
	if err != nil {
		return nil, fmt.Errorf("%s has an unknown format: %w", path, err)
	}
	if _, ok := file.Data.RegisteredDevices[resourceName]; !ok {
		return nil, fmt.Errorf("%s does not list %s", path, resourceName)
	}

	records := map[string]record{}
	for _, entry := range entries {
		if entry.ResourceName != resourceName {
			continue
		}
		var answer deviceplugin.ContainerAllocateResponse
		if proto.Unmarshal(entry.AllocResp, &answer) != nil || len(answer.Mounts) == 0 {
			return nil, fmt.Errorf("%s has no mount for the pod %q", path, entry.PodUID)
		}
		var ids []string
		for _, onNode := range entry.DeviceIDs {
			ids = append(ids, onNode...)
		}
		slices.Sort(ids)
		records[filepath.Base(answer.Mounts[0].HostPath)] = record{entry.PodUID, entry.ContainerName, ids}
	}
	return records, nil
}
