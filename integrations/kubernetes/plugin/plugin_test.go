package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	"k8s.io/utils/cpuset"
)

func expectFile(t *testing.T, path string, mode fs.FileMode, text string) {
	t.Helper()
	file, err := os.Stat(path)
	must(t, err)
	content, _ := os.ReadFile(path)
	if file.Mode() != mode || string(content) != text {
		t.Errorf("%s has the mode %v and the text %q", path, file.Mode(), content)
	}
}

func TestOffersTheGrantableCPUsTimesTheOvercommit(t *testing.T) {
	for _, c := range []struct {
		online, isolated, reserved string
		overcommit                 float64
		want                       int
	}{
		{"0-7", "", "", 1, 7},
		{"0-7", "", "0-1", 2, 12},
		{"0-7", "", "", 1.5, 10},
		{"0-100", "", "", 1.15, 115},
		{"0-3,6", "2-3", "0,3-5", 1, 2},
		{"0-3", "", "8", 1, 3},
		{"0-3", "", "0-3", 4, 0},
		{"0", "", "", 16, 0},
	} {
		reserved, err := cpuset.Parse(c.reserved)
		must(t, err)
		s := settings{cpuFolder: t.TempDir(), reservedCPUs: reserved, overcommit: c.overcommit}
		put(t, s.cpuFolder+"/online", c.online+"\n")
		put(t, s.cpuFolder+"/isolated", c.isolated+"\n")
		if got, err := capacity(s); got != c.want || err != nil {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
}

func TestNamesTheBadFlag(t *testing.T) {
	valid := []string{"--namespace=a", "--pod=b"}
	_, err := parseCommandLine(valid)
	must(t, err)
	for _, flag := range []string{"--overcommit=0.5", "--overcommit=NaN", "--best_priority=8",
		"--reserved_cpus=3-1", "--allocations=here", "--pod=", "stray"} {
		name, _, _ := strings.Cut(flag, "=")
		if _, err := parseCommandLine(append(valid, flag)); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}

func TestGivesEachContainerAFolderOfItsOwn(t *testing.T) {
	n := newNode(t)
	must(t, os.Mkdir(n.settings.allocations, 0o755))
	n.start()
	n.await("four devices were healthy", func() bool {
		return len(n.devices) == 4 && n.devices[3].Health == deviceplugin.Healthy
	})
	c := n.admitCache("a", "core-2", "core-0")
	mount := c.answer.Mounts[0]
	if len(c.answer.Mounts) != 1 || mount.ContainerPath != "/run/weft" || !mount.ReadOnly ||
		len(c.answer.Envs) != 1 || c.answer.Envs["LD_PRELOAD"] != "/run/weft/libweft-preload.so" {
		t.Errorf("the answer is %v", c.answer)
	}
	expectFile(t, n.settings.allocations, fs.ModeDir|0o700, "")
	expectFile(t, c.folder(), fs.ModeDir|0o755, "")
	expectFile(t, c.folder()+"/libweft-preload.so", 0o755, "first library")
	expectFile(t, c.folder()+"/second.so", 0o755, "second library")
	expectFile(t, c.file(), 0o600, "version = 1\nmax_cores = 2\nbest_priority = 1\n"+
		"namespace = 'shop'\npod = 'a'\ncontainer = 'cache'\n")

	second := n.admit(container{podUID: "uid-a", pod: "a", name: "proxy", devices: []string{"core-1"}})
	n.awaitLabels(second)
	if second.folder() == c.folder() || n.allocationOf(second).MaxCores != 1 {
		t.Errorf("the second container got %v", second.answer)
	}
}

func TestRemovesOnlyTheAllocationOfAPodThatHasEnded(t *testing.T) {
	n := newNode(t)
	standing := n.settings.allocations + "/containers/arbiter.sock"
	put(t, standing, "")
	put(t, n.settings.allocations+"/pod-mine.toml", "")
	n.start()
	first := n.admitCache("a", "core-0")
	second := n.admitCache("b", "core-1")
	n.end(first)
	n.awaitRemoval(first)
	n.expectKept(second)
	if !exists(standing) || !exists(n.settings.allocations+"/pod-mine.toml") {
		t.Error("somebody else's allocation was removed")
	}
}

func TestTellsAPodFromItsSuccessorOfTheSameNameAndDevices(t *testing.T) {
	n := newNode(t)
	n.start()
	old := n.admitCache("cache-0", "core-0")
	n.end(old)
	successor := n.admit(container{podUID: "new", pod: "cache-0", name: "cache", devices: old.devices})
	n.awaitRemoval(old)
	n.awaitLabels(successor)
	n.expectKept(successor)
}

func TestKeepsAnInitContainersAllocationAsLongAsItsPod(t *testing.T) {
	n := newNode(t)
	n.start()
	first := n.admit(container{podUID: "uid-a", pod: "a", name: "warm", isInit: true, devices: []string{"core-0"}})
	second := n.admitCache("a", "core-0", "core-1")
	n.awaitLabels(first)
	alone := n.admit(container{podUID: "uid-b", pod: "b", name: "warm", isInit: true, devices: []string{"core-2"}})

	n.stopPlugin()
	n.settings.patience = 0
	n.startPlugin()
	n.expectKept(first)
	n.expectKept(alone)
	for _, c := range []*container{first, second, alone} {
		n.end(c)
		n.awaitRemoval(c)
	}
}

func TestRemovesNothingOnAFailedOrPartialAnswer(t *testing.T) {
	for name, fault := range map[string]func(*node){
		"the list fails":     func(n *node) { n.listFails = true },
		"no pods are known":  func(n *node) { n.knowsNoPods = true },
		"some pods are":      func(n *node) { n.unknownPods = []string{"a"} },
		"the file was lost":  func(n *node) { n.containers[0].devices = nil },
		"so is the API then": func(n *node) { n.containers[0].devices, n.knowsNoPods = nil, true },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.start()
			c := n.admitCache("a", "core-0")
			n.stopPlugin()
			n.stopKubelet()
			n.settings.patience = 0
			n.locked(func() { fault(n) })
			n.start()
			n.expectKept(c)
			n.awaitLabels(c)
		})
	}
}

func TestTakesNoUnknownCheckpointForAnEmptyOne(t *testing.T) {
	registered := `"RegisteredDevices": {"weft.io/cores": []}`
	for _, text := range []string{"", "{}", `{"Data": {"Entries": []}}`, `{"Data": {` + registered,
		`{"Data": {` + registered + `}}`,
		`{"Data": {"PodDeviceEntries": [{"ResourceName": "weft.io/cores"}], ` + registered + `}}`} {
		folder := t.TempDir()
		put(t, filepath.Join(folder, checkpointName), text)
		if _, err := readCheckpoint(folder); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	folder := t.TempDir()
	put(t, filepath.Join(folder, checkpointName), `{"Data": {"PodDeviceEntries": null, `+registered+`}}`)
	_, err := readCheckpoint(folder)
	must(t, err)
}

func TestKeepsAnUnsavedAllocationForAWhile(t *testing.T) {
	n := newNode(t)
	n.start()
	answer, err := n.allocate("core-0")
	must(t, err)
	unsaved := &container{answer: answer}
	n.expectKept(unsaved)

	n.stopPlugin()
	halfMade := filepath.Join(n.settings.allocations, ".pod-"+strings.Repeat("0", 32)+".new")
	put(t, halfMade, "vers")
	n.settings.patience = 10 * time.Millisecond
	n.startPlugin()
	n.awaitRemoval(unsaved)
	eventually(t, "the draft was removed", func() bool { return !exists(halfMade) })
}

func TestRegistersWithEachKubelet(t *testing.T) {
	n := newNode(t)
	n.startPlugin()
	eventually(t, "the plugin ran", func() bool { return exists(n.settings.allocations) })
	n.startKubelet()
	n.awaitRegistration()
	c := n.admitCache("a", "core-0")

	n.stopKubelet()
	n.startKubelet()
	n.awaitRegistration()
	n.hangUp()
	n.awaitRegistration()
	var before any
	n.locked(func() { before = n.connection })
	must(t, os.Remove(filepath.Join(n.settings.pluginFolder, socketName)))
	n.await("it registered a new socket", func() bool { return n.connection != before && n.devices != nil })

	n.expectKept(c)
	n.admitCache("b", "core-1")
}

func TestCatchesUpAfterItsOwnRestart(t *testing.T) {
	n := newNode(t)
	n.start()
	ended := n.admitCache("a", "core-0")
	c := n.admitCache("b", "core-1", "core-2")
	n.stopPlugin()
	if exists(filepath.Join(n.settings.pluginFolder, socketName)) {
		t.Error("the plugin left its socket")
	}
	n.end(ended)
	put(t, c.file(), "max_cores = [")
	n.settings.bestPriority, n.settings.patience = 3, 0
	n.startPlugin()
	n.awaitRemoval(ended)
	n.expectKept(c)
	if got := n.allocationOf(c); got != (allocation{1, 2, 3, "shop", "b", "cache"}) {
		t.Errorf("the allocation is %+v", got)
	}
}

func TestRefusesBesideTheStaticCPUManager(t *testing.T) {
	n := newNode(t)
	n.staticManager = true
	n.start()
	n.await("no device was healthy", func() bool {
		return n.devices[0].Health == deviceplugin.Unhealthy && n.devices[3].Health == deviceplugin.Unhealthy
	})
	if _, err := n.allocate("core-0"); err == nil || !strings.Contains(err.Error(), "cpuManagerPolicy: none") {
		t.Errorf("the refusal is %v", err)
	}

	n.stopKubelet()
	n.locked(func() { n.staticManager = false })
	n.startKubelet()
	n.awaitRegistration()
	n.admitCache("a", "core-0")
}

func TestLeavesNothingOfAFailedAllocation(t *testing.T) {
	n := newNode(t)
	n.start()
	must(t, os.Symlink("missing", n.settings.containerFiles+"/third.so"))
	if _, err := n.allocate("core-0"); err == nil || !strings.Contains(err.Error(), "third.so") {
		t.Errorf("the error is %v", err)
	}
	if left, err := os.ReadDir(n.settings.allocations); len(left) > 0 || err != nil {
		t.Errorf("it left %v, %v", left, err)
	}
}
