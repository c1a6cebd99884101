package main

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

const (
	libraryName       = "libweft-preload.so"
	allocationVersion = 1
)

// An allocation is the content of a file NAME.toml, which the arbiter reads.
type allocation struct {
	Version      int    `toml:"version"`
	MaxCores     int    `toml:"max_cores"`
	BestPriority int    `toml:"best_priority"`
	Namespace    string `toml:"namespace,omitempty"`
	Pod          string `toml:"pod,omitempty"`
	Container    string `toml:"container,omitempty"`
}

// The folder, the file and the draft of one of the plugin's allocations. The store leaves whatever
// else it finds alone, such as the arbiter's own allocation for containers outside Kubernetes.
var ownEntry = regexp.MustCompile(`^\.?(pod-[0-9a-f]{32})(\.toml|\.new)?$`)

// A store is the arbiter's folder of allocations. It keeps nothing in memory. Any goroutine may
// call create, and only the tracker's changes or removes an allocation afterwards.
//
// After a reboot the kubelet mounts the same folders again without asking the plugin. So the
// allocations are not under /run, and what is written is flushed to the disk.
type store struct {
	folder         string
	containerFiles string
}

func openStore(folder, containerFiles string) (store, error) {
	if _, err := os.Stat(filepath.Join(containerFiles, libraryName)); err != nil {
		return store{}, fmt.Errorf("the image lacks the library for containers: %w", err)
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return store{}, err
	}
	// Whoever can reach an allocation's socket can use its cores, and the kubelet makes a missing
	// hostPath open to all.
	return store{folder, containerFiles}, os.Chmod(folder, 0o700)
}

func (s store) folderOf(name string) string { return filepath.Join(s.folder, name) }
func (s store) fileOf(name string) string   { return filepath.Join(s.folder, name+".toml") }
func (s store) draftOf(name string) string  { return filepath.Join(s.folder, "."+name+".new") }

// create makes an allocation and returns its name. The name is random, so that a container which
// outlives its allocation can never come to share a later one.
func (s store) create(content allocation) (string, error) {
	var random [16]byte
	rand.Read(random[:])
	name := "pod-" + hex.EncodeToString(random[:])

	// The file comes last, because the arbiter starts to write to the folder once it sees that.
	err := s.fill(s.folderOf(name))
	if err == nil {
		err = s.write(name, content)
	}
	if err != nil {
		return "", errors.Join(err, s.remove(name))
	}
	return name, nil
}

// fill makes the folder that a container mounts. The arbiter would do the same, but a container
// that started while the arbiter was down would then never load the library.
func (s store) fill(folder string) error {
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	// The container may run as any user, whatever our umask is.
	if err := os.Chmod(folder, 0o755); err != nil {
		return err
	}
	files, err := os.ReadDir(s.containerFiles)
	if err != nil {
		return err
	}
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(s.containerFiles, file.Name()))
		if err != nil {
			return err
		}
		if err := writeToDisk(filepath.Join(folder, file.Name()), content, 0o755); err != nil {
			return err
		}
	}
	return flushFolder(folder)
}

func (s store) write(name string, content allocation) error {
	text, err := toml.Marshal(content)
	if err != nil {
		return err
	}
	if err := writeToDisk(s.draftOf(name), text, 0o600); err != nil {
		return err
	}
	if err := os.Rename(s.draftOf(name), s.fileOf(name)); err != nil {
		return err
	}
	return flushFolder(s.folder)
}

func (s store) read(name string) (allocation, error) {
	var content allocation
	text, err := os.ReadFile(s.fileOf(name))
	if err != nil {
		return content, err
	}
	if err := toml.Unmarshal(text, &content); err != nil {
		return content, fmt.Errorf("%s: %w", s.fileOf(name), err)
	}
	return content, nil
}

// names lists the plugin's allocations, including those of which a crash has left only a part.
func (s store) names() ([]string, error) {
	entries, err := os.ReadDir(s.folder)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if match := ownEntry.FindStringSubmatch(entry.Name()); match != nil {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s store) remove(name string) error {
	// The file goes first, or the arbiter would make the folder again.
	for _, file := range []string{s.fileOf(name), s.draftOf(name)} {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.RemoveAll(s.folderOf(name))
}

func writeToDisk(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
}

func flushFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
