// weft-device-plugin offers the resource weft.io/cores to the kubelet of one node.
//
// For each container that asks for the resource, it makes an allocation: a file that tells the
// arbiter how many cores the container may have, and a folder that the kubelet mounts in the
// container. The arbiter puts a socket in that folder. The plugin never talks to the arbiter or to
// the API server, and all of its state is in those files.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	"k8s.io/utils/cpuset"
)

const resourceName = "weft.io/cores"

// settings holds the command line, and the few things that only tests change.
type settings struct {
	allocations    string // The folder of allocations, which has the same path on the node.
	containerFiles string // The folder with the library that containers preload.
	pluginFolder   string // Where the kubelet has its registration socket and its checkpoint.
	podResources   string // The socket of the kubelet's pod-resources API.
	cpuFolder      string // Where the kernel lists the CPUs.
	ownPod         podName
	reservedCPUs   cpuset.CPUSet
	overcommit     float64
	bestPriority   int

	shortPause  time.Duration // Between attempts to register, and while a change is under way.
	longPause   time.Duration // Between looks at the pods otherwise.
	stopTimeout time.Duration // How long the plugin may wait for the kubelet once it is told to stop.
	patience    time.Duration // How long a doubtful allocation is kept; see tracker.
}

func parseCommandLine(arguments []string) (settings, error) {
	s := settings{
		pluginFolder: deviceplugin.DevicePluginPath,
		cpuFolder:    "/sys/devices/system/cpu",
		shortPause:   500 * time.Millisecond,
		longPause:    5 * time.Second,
		stopTimeout:  5 * time.Second,
		patience:     time.Minute,
	}
	program, err := os.Executable()
	if err != nil {
		return s, err
	}
	s.containerFiles = filepath.Join(filepath.Dir(program), "../lib/weft/container")

	flags := flag.NewFlagSet("weft-device-plugin", flag.ExitOnError)
	flags.StringVar(&s.allocations, "allocations", "/var/lib/weft/allocations",
		"the arbiter's folder of allocations")
	flags.StringVar(&s.podResources, "pod_resources", "/var/lib/kubelet/pod-resources/kubelet.sock",
		"the socket of the kubelet's pod-resources API")
	flags.StringVar(&s.ownPod.namespace, "namespace", "", "the namespace of the plugin's own pod")
	flags.StringVar(&s.ownPod.name, "pod", "", "the name of the plugin's own pod")
	reserved := flags.String("reserved_cpus", "", "the arbiter's reserved_cpus (default: one CPU)")
	flags.Float64Var(&s.overcommit, "overcommit", 1, "how many cores to offer for each CPU")
	flags.IntVar(&s.bestPriority, "best_priority", 1, "the best priority that a container gets")
	if err := flags.Parse(arguments); err != nil {
		return s, err
	}

	s.reservedCPUs, err = cpuset.Parse(*reserved)
	switch {
	case err != nil:
		return s, fmt.Errorf("bad value %q for --reserved_cpus; write a list like 0-1,8", *reserved)
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q; see --help", flags.Arg(0))
	case !filepath.IsAbs(s.allocations) || !filepath.IsAbs(s.podResources):
		return s, errors.New("--allocations and --pod_resources must be absolute paths")
	case s.ownPod.namespace == "" || s.ownPod.name == "":
		return s, errors.New("name the plugin's own pod with --namespace and --pod")
	case !(s.overcommit >= 1 && s.overcommit <= 16):
		return s, errors.New("--overcommit must be a number from 1 to 16")
	case s.bestPriority < 0 || s.bestPriority > 7:
		return s, errors.New("--best_priority must be from 0 to 7")
	}
	return s, nil
}

// A complaint logs a failure that may recur every second, but only when its text changes.
type complaint struct{ last string }

func (c *complaint) report(err error) {
	text := ""
	if err != nil {
		text = err.Error()
	}
	if text != "" && text != c.last {
		log.Print(text)
	}
	c.last = text
}

// run serves one kubelet after another, until ctx ends.
func run(ctx context.Context, s settings) error {
	allocations, err := openStore(s.allocations, s.containerFiles)
	if err != nil {
		return err
	}
	var failure complaint
	for {
		err := serveKubelet(ctx, s, allocations)
		if ctx.Err() != nil {
			return nil
		}
		failure.report(fmt.Errorf("%w; trying again", err))
		time.Sleep(s.shortPause)
	}
}

func main() {
	// The container runtime stamps each line with the time.
	log.SetFlags(0)
	s, err := parseCommandLine(os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	if err := run(ctx, s); err != nil {
		log.Fatal(err)
	}
}
