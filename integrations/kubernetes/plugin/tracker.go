package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"reflect"
	"slices"
	"time"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// How many updates follow a change at the short pause, while the kubelet catches up with it.
const quickUpdates = 6

// A tracker keeps the allocations in step with the pods of one run of the kubelet: it adds the
// names of their containers, and removes those that are over. One goroutine calls it.
//
// Allocate does not say which container it is for. The kubelet's checkpoint ties an allocation to
// a container's devices, and the pod-resources API ties those to a pod's name.
//
// An allocation is over when the kubelet drops it from the checkpoint, which it does only once it
// knows all of its pods. If this kubelet has never listed the allocation's pod with its devices, the
// case is doubtful: the kubelet may be about to save it, or may have lost or rejected the file. Such
// an allocation is removed once it has been absent for a while from lists that are complete. A list
// counts as complete if it has the plugin's own pod, which comes from the API server like the rest.
type tracker struct {
	settings    settings
	allocations store
	pods        podresources.PodResourcesListerClient
	// The kubelet forgets ended pods when it lists them, but saves that only when a plugin sends
	// its devices or a new pod gets some. This function sends the devices.
	askToSave func()

	confirmed   map[string]bool      // The allocations whose pods this kubelet has listed.
	absentSince map[string]time.Time // The doubtful allocations.
	unlisted    []string             // Those in the checkpoint whose pod was not in the last list.
	askedAt     time.Time
	lastNames   []string
	quickLeft   int
	failure     complaint
}

func newTracker(s settings, allocations store, pods podresources.PodResourcesListerClient, askToSave func()) *tracker {
	return &tracker{
		settings:    s,
		allocations: allocations,
		pods:        pods,
		askToSave:   askToSave,
		confirmed:   map[string]bool{},
	}
}

// update looks at the pods once. It returns whether a change is under way.
func (t *tracker) update(ctx context.Context) bool {
	settled, err := t.compare(ctx)
	if ctx.Err() == nil {
		t.failure.report(err)
	}
	t.quickLeft = max(t.quickLeft-1, 0)
	return !settled && t.quickLeft > 0
}

func (t *tracker) compare(ctx context.Context) (settled bool, err error) {
	// Absence counts only while it is unbroken, so a failure starts the wait again.
	absentSince := t.absentSince
	t.absentSince = map[string]time.Time{}

	names, err := t.allocations.names()
	if err != nil || len(names) == 0 {
		return true, err
	}
	if !slices.Equal(names, t.lastNames) {
		t.lastNames, t.quickLeft = names, quickUpdates
	}
	records, containers, err := t.askKubelet(ctx)
	if err != nil {
		return false, fmt.Errorf("keeping all allocations as they are: %w", err)
	}
	owners := findOwners(records, containers)

	var unlisted []string
	var failures []error
	for _, name := range names {
		if record, ok := records[name]; ok {
			owner, listed := owners[name]
			if listed {
				t.confirmed[name] = true
			} else {
				unlisted = append(unlisted, name)
			}
			failures = append(failures, t.describe(name, record, owner))
			continue
		}
		if !t.confirmed[name] {
			if !containers.hasPod(t.settings.ownPod) || t.mayBeInUse(name, containers, owners) {
				continue
			}
			since, ok := absentSince[name]
			if !ok {
				since = time.Now()
			}
			if time.Since(since) < t.settings.patience {
				t.absentSince[name] = since
				continue
			}
		}
		failures = append(failures, t.remove(name))
	}

	if !slices.Equal(unlisted, t.unlisted) {
		t.unlisted, t.askedAt, t.quickLeft = unlisted, time.Time{}, quickUpdates
	}
	if len(unlisted) > 0 && time.Since(t.askedAt) >= t.settings.patience {
		t.askToSave()
		t.askedAt = time.Now()
	}
	return len(unlisted) == 0 && len(t.absentSince) == 0, errors.Join(failures...)
}

// askKubelet returns a checkpoint and a listing that belong together. If a device passed from one
// pod to another between the two readings, an allocation would get the wrong pod's name.
func (t *tracker) askKubelet(ctx context.Context) (map[string]record, listing, error) {
	before, err := readCheckpoint(t.settings.pluginFolder)
	if err != nil {
		return nil, nil, err
	}
	for {
		containers, err := listContainers(ctx, t.pods)
		if err != nil {
			return nil, nil, err
		}
		after, err := readCheckpoint(t.settings.pluginFolder)
		if err != nil || reflect.DeepEqual(before, after) {
			return after, containers, err
		}
		before = after
	}
}

// findOwners returns the container of each allocation whose pod is in the listing.
func findOwners(records map[string]record, containers listing) map[string]containerName {
	byFirstDevice := map[string]containerName{}
	for container, devices := range containers {
		if len(devices) > 0 {
			byFirstDevice[devices[0]] = container
		}
	}
	pods := map[string]podName{}
	for _, record := range records {
		if len(record.devices) == 0 {
			continue
		}
		container, ok := byFirstDevice[record.devices[0]]
		if ok && container.name == record.container && slices.Equal(containers[container], record.devices) {
			pods[record.podUID] = container.pod
		}
	}
	// Going by the pod also finds its init containers, which are not listed.
	owners := map[string]containerName{}
	for name, record := range records {
		if pod, ok := pods[record.podUID]; ok {
			owners[name] = containerName{pod, record.container}
		}
	}
	return owners
}

// describe brings an allocation's file up to date, and repairs one that is damaged. The owner is
// empty if it is not known at present.
func (t *tracker) describe(name string, record record, owner containerName) error {
	present, err := t.allocations.read(name)
	if errors.Is(err, fs.ErrNotExist) {
		// Somebody has ended the allocation by hand.
		return nil
	}
	wanted := present
	wanted.Version = allocationVersion
	wanted.MaxCores = len(record.devices)
	wanted.BestPriority = t.settings.bestPriority
	if owner != (containerName{}) {
		wanted.Namespace, wanted.Pod, wanted.Container = owner.pod.namespace, owner.pod.name, owner.name
	}
	if err == nil && wanted == present {
		return nil
	}
	if wanted.Pod != present.Pod {
		log.Printf("%s: up to %d cores for the container %q of the pod %q", name, wanted.MaxCores,
			wanted.Container, wanted.Namespace+"/"+wanted.Pod)
	}
	return t.allocations.write(name, wanted)
}

// mayBeInUse says whether the container that an allocation names is still there, and has got no
// other allocation since. A pod of a StatefulSet that is replaced keeps its name.
func (t *tracker) mayBeInUse(name string, containers listing, owners map[string]containerName) bool {
	content, err := t.allocations.read(name)
	if err != nil {
		return false
	}
	container := containerName{podName{content.Namespace, content.Pod}, content.Container}
	_, listed := containers[container]
	return listed && !slices.Contains(slices.Collect(maps.Values(owners)), container)
}

func (t *tracker) remove(name string) error {
	if err := t.allocations.remove(name); err != nil {
		return err
	}
	delete(t.confirmed, name)
	log.Printf("%s: removed, because no pod has it any more", name)
	return nil
}
