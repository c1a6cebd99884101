package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/utils/cpuset"
)

func readCPUs(path string) (cpuset.CPUSet, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return cpuset.New(), err
	}
	cpus, err := cpuset.Parse(strings.TrimSpace(string(text)))
	if err != nil {
		return cpus, fmt.Errorf("%s: %w", path, err)
	}
	return cpus, nil
}

// capacity returns how many of the resource the node offers.
//
// One of the resource is the right to hold one more core, and stands for no particular CPU. Pods
// hold their most cores only at their peaks, so a node may offer more than it can grant at once.
// The CPUs are counted here, and not asked of the arbiter, so that pods can start while it is down.
func capacity(s settings) (int, error) {
	online, err := readCPUs(filepath.Join(s.cpuFolder, "online"))
	if err != nil {
		return 0, err
	}
	isolated, err := readCPUs(filepath.Join(s.cpuFolder, "isolated"))
	if err != nil {
		return 0, err
	}
	usable := online.Difference(isolated)
	// The arbiter always keeps at least one CPU for everybody else.
	reserved := max(usable.Intersection(s.reservedCPUs).Size(), 1)
	grantable := max(usable.Size()-reserved, 0)
	// Without the small addition, 100 times 1.15 would be rounded down to 114.
	return int(float64(grantable)*s.overcommit + 1e-6), nil
}
