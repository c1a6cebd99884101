// weft-peer-go: goroutines as a peer. ../README.md defines the cases.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sort"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const (
	usage = "usage: weft-peer-go create|notify|yield|null-yield|fan-out|chain CPU_A CPU_B MILLISECONDS"
	// Between two samples of a latency; enough for the other side to be waiting again.
	pause = 20 * time.Microsecond
	// Unfinished children at which the creator yields; they fit in a processor's own run queue.
	backlog       = 128
	chainsPerCore = 3
	cpuLimit      = 8192
)

var epoch = time.Now()

// now reads only the monotonic clock, unlike time.Now.
func now() time.Duration { return time.Since(epoch) }

func spinFor(duration time.Duration) {
	for end := now() + duration; now() < end; {
	}
}

// A word has a cache line to itself.
type word struct {
	atomic.Int64
	_ [120]byte
}

// medianLatency times how long after trigger another goroutine writes the time to stamp.
// The caller keeps its processor meanwhile, so that goroutine runs on the other.
func medianLatency(duration time.Duration, stamp *word, prepare, trigger func()) float64 {
	var samples []float64
	for end := now() + duration; now() < end; {
		spinFor(pause)
		prepare()
		start := now()
		trigger()
		for stamp.Load() == 0 {
		}
		samples = append(samples, float64(stamp.Swap(0)-int64(start)))
	}
	sort.Float64s(samples)
	return samples[len(samples)/2]
}

func create(duration time.Duration) float64 {
	var started word
	child := func() { started.Store(int64(now())) }
	return medianLatency(duration, &started, func() {}, func() { go child() })
}

func notify(duration time.Duration) float64 {
	var woken word
	condition := sync.NewCond(new(sync.Mutex))
	ready := false
	go func() {
		for condition.L.Lock(); ; ready = false {
			for !ready {
				condition.Wait()
			}
			woken.Store(int64(now()))
		}
	}()
	prepare := func() {
		condition.L.Lock()
		ready = true
		condition.L.Unlock()
	}
	return medianLatency(duration, &woken, prepare, condition.Signal)
}

func nullYield(duration time.Duration) float64 {
	const callsPerClockRead = 256
	start, calls := now(), 0
	for ; now() < start+duration; calls += callsPerClockRead {
		for call := 0; call < callsPerClockRead; call++ {
			runtime.Gosched()
		}
	}
	return float64(now()-start) / float64(calls)
}

func yield(duration time.Duration) float64 {
	go func() {
		for {
			runtime.Gosched()
		}
	}()
	return nullYield(duration) / 2
}

func millionsPerSecond(count int64, start time.Duration) float64 {
	return float64(count) * 1000 / float64(now()-start)
}

func fanOut(duration time.Duration) float64 {
	var completed word
	child := func() {
		spinFor(time.Microsecond)
		completed.Add(1)
	}
	start, created := now(), int64(0)
	for now() < start+duration {
		limit := completed.Load() + backlog
		if created == limit {
			runtime.Gosched()
		}
		for ; created < limit; created++ {
			go child()
		}
	}
	return millionsPerSecond(completed.Load(), start)
}

func chain(duration time.Duration) float64 {
	var completed [2 * chainsPerCore]word
	start := now()
	for index := range completed {
		count := &completed[index]
		var link func()
		link = func() {
			go link()
			count.Add(1)
		}
		go link()
	}
	time.Sleep(duration)
	total := int64(0)
	for index := range completed {
		total += completed[index].Load()
	}
	return millionsPerSecond(total, start)
}

func fail(message string) {
	fmt.Fprintln(os.Stderr, "weft-peer-go:", message)
	os.Exit(2)
}

func parse(text string, lowest, highest int) int {
	value, err := strconv.Atoi(text)
	if err != nil || value < lowest || value > highest {
		fail(usage)
	}
	return value
}

// confineTo starts the program anew if its affinity is not cpus: the Go runtime has already made
// its threads, and sized itself, by the time main runs.
func confineTo(cpus []int) {
	type mask [cpuLimit / 64]uint64
	affinity := func(call uintptr, set *mask) {
		syscall.RawSyscall(call, 0, unsafe.Sizeof(*set), uintptr(unsafe.Pointer(set)))
	}
	var wanted, before, after mask
	for _, cpu := range cpus {
		wanted[cpu/64] |= 1 << (cpu % 64)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	affinity(syscall.SYS_SCHED_GETAFFINITY, &before)
	affinity(syscall.SYS_SCHED_SETAFFINITY, &wanted)
	affinity(syscall.SYS_SCHED_GETAFFINITY, &after)
	if after != wanted {
		fail("cannot use the CPUs")
	}
	if before != wanted {
		fail(syscall.Exec("/proc/self/exe", os.Args, os.Environ()).Error())
	}
	runtime.GOMAXPROCS(len(cpus))
}

func main() {
	cases := map[string]struct {
		run   func(time.Duration) float64
		cores int
	}{
		"create": {create, 2}, "notify": {notify, 2}, "yield": {yield, 1},
		"null-yield": {nullYield, 1}, "fan-out": {fanOut, 2}, "chain": {chain, 2},
	}
	if len(os.Args) != 5 || cases[os.Args[1]].run == nil {
		fail(usage)
	}
	chosen := cases[os.Args[1]]
	cpus := []int{parse(os.Args[2], 0, cpuLimit-1), parse(os.Args[3], 0, cpuLimit-1)}
	duration := time.Duration(parse(os.Args[4], 1, 600_000)) * time.Millisecond
	if cpus[0] == cpus[1] {
		fail("give two different CPUs")
	}
	confineTo(cpus[:chosen.cores])
	fmt.Printf("%.4f\n", chosen.run(duration))
}
