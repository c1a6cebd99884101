// The program of examples/gateway, in Go. It takes the same arguments and gives the same replies.
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	longestLine  = 1024
	longestKey   = 200
	largestValue = 1 << 20
)

// A deadline in the past ends a read or write that is under way.
var longAgo = time.Unix(1, 0)

type link struct {
	net.Conn
	reader *bufio.Reader
}

// readLine returns the next line without its end. It is valid until the next read.
func (l *link) readLine() ([]byte, error) {
	line, err := l.reader.ReadSlice('\n')
	return bytes.TrimSuffix(line, []byte("\r\n")), err
}

// A backend is a server, and the connections to it that no request is using.
type backend struct {
	address string
	mutex   sync.Mutex
	idle    []*link
}

func (b *backend) take(ctx context.Context) (*link, error) {
	b.mutex.Lock()
	if last := len(b.idle) - 1; last >= 0 {
		l := b.idle[last]
		b.idle = b.idle[:last]
		b.mutex.Unlock()
		return l, nil
	}
	b.mutex.Unlock()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.address)
	if err != nil {
		return nil, err
	}
	return &link{conn, bufio.NewReader(conn)}, nil
}

// ask sends a request and parses the reply. After a failure or a cancellation the reply may still
// come, so that connection is closed.
func (b *backend) ask(ctx context.Context, request []byte, parse func(*link) error) error {
	l, err := b.take(ctx)
	if err != nil {
		return err
	}
	unwatch := context.AfterFunc(ctx, func() { l.SetDeadline(longAgo) })
	if _, err = l.Write(request); err == nil {
		err = parse(l)
	}
	if !unwatch() || err != nil {
		l.Close()
		return err
	}
	b.mutex.Lock()
	b.idle = append(b.idle, l)
	b.mutex.Unlock()
	return nil
}

func (b *backend) get(ctx context.Context, request []byte) (value []byte, err error) {
	err = b.ask(ctx, request, func(l *link) error {
		line, err := l.readLine()
		if err != nil || string(line) == "EN" {
			return err
		}
		digits, isValue := bytes.CutPrefix(line, []byte("VA "))
		size, err := strconv.Atoi(string(digits))
		if !isValue || err != nil || size < 0 || size > largestValue {
			return fmt.Errorf("memcached: %s", line)
		}
		value = make([]byte, size+2)
		_, err = io.ReadFull(l.reader, value)
		value = value[:size]
		return err
	})
	return value, err
}

func (b *backend) increment(ctx context.Context, key string) (count int64, err error) {
	request := []byte("*2\r\n$4\r\nINCR\r\n$" + strconv.Itoa(len(key)) + "\r\n" + key + "\r\n")
	err = b.ask(ctx, request, func(l *link) error {
		line, err := l.readLine()
		if err != nil {
			return err
		}
		digits, isNumber := bytes.CutPrefix(line, []byte(":"))
		if count, err = strconv.ParseInt(string(digits), 10, 64); !isNumber || err != nil {
			return fmt.Errorf("redis: %s", line)
		}
		return nil
	})
	return count, err
}

type gateway struct {
	redis               backend
	caches              [3]backend
	timeout, hedgeDelay time.Duration
}

// getPart makes the first attempt itself, so a second goroutine starts only for a hedge.
func (g *gateway) getPart(ctx context.Context, key string, part int) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request := []byte("mg " + key + ":" + strconv.Itoa(part) + " v\r\n")
	second := &g.caches[(part+1)%len(g.caches)]
	var hedge struct {
		done  sync.WaitGroup
		value []byte
		err   error
	}
	hedge.done.Add(1)
	timer := time.AfterFunc(g.hedgeDelay, func() {
		defer hedge.done.Done()
		if hedge.value, hedge.err = second.get(ctx, request); hedge.err == nil {
			cancel()
		}
	})
	value, err := g.caches[part].get(ctx, request)
	isHedged := !timer.Stop()
	if err == nil {
		return value, nil
	}
	if !isHedged {
		return second.get(ctx, request)
	}
	hedge.done.Wait()
	return hedge.value, hedge.err
}

func (g *gateway) appendAnswer(reply []byte, key string) []byte {
	ctx, cancel := context.WithTimeout(context.Background(), g.timeout)
	defer cancel()
	var firstError error
	var once sync.Once
	check := func(err error) {
		if err != nil {
			once.Do(func() { firstError = err; cancel() })
		}
	}
	var parts [3][]byte
	var tasks sync.WaitGroup
	tasks.Add(len(parts))
	for part := range parts {
		go func(part int) {
			defer tasks.Done()
			var err error
			parts[part], err = g.getPart(ctx, key, part)
			check(err)
		}(part)
	}
	views, err := g.redis.increment(ctx, "views:"+key)
	check(err)
	tasks.Wait()
	if firstError != nil {
		return fmt.Appendf(reply, "SERVER_ERROR %v\r\n", firstError)
	}
	reply = fmt.Appendf(reply, "VALUE %s %d %d\r\n", key, views, len(parts[0])+len(parts[1])+len(parts[2]))
	for _, part := range parts {
		reply = append(reply, part...)
	}
	return append(reply, "\r\nEND\r\n"...)
}

// serve answers one client. Draining ends only the wait for the next request.
func (g *gateway) serve(draining context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(draining, func() { conn.SetReadDeadline(longAgo) })()
	client := link{conn, bufio.NewReaderSize(conn, longestLine)}
	var reply []byte
	for {
		line, err := client.readLine()
		if err != nil {
			return
		}
		key, isGet := strings.CutPrefix(string(line), "get ")
		isBlank := func(r rune) bool { return r <= ' ' }
		if isGet && key != "" && len(key) <= longestKey && !strings.ContainsFunc(key, isBlank) {
			reply = g.appendAnswer(reply[:0], key)
		} else {
			reply = append(reply[:0], "ERROR\r\n"...)
		}
		conn.SetWriteDeadline(time.Now().Add(5 * time.Second))
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

func milliseconds(argument int, unset time.Duration) time.Duration {
	if argument >= len(os.Args) {
		return unset * time.Millisecond
	}
	duration, err := time.ParseDuration(os.Args[argument] + "ms")
	if err != nil {
		log.Fatal(err)
	}
	return duration
}

func main() {
	if len(os.Args) < 6 || len(os.Args) > 8 {
		log.Fatal("give LISTEN REDIS MEMCACHED MEMCACHED MEMCACHED [DEADLINE_MS [HEDGE_MS]]")
	}
	// Little stays alive, so by default the collector would run after every 4 MB.
	debug.SetGCPercent(1600)
	g := &gateway{timeout: milliseconds(6, 100), hedgeDelay: milliseconds(7, 5)}
	g.redis.address = os.Args[2]
	for index := range g.caches {
		g.caches[index].address = os.Args[3+index]
	}
	draining, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	context.AfterFunc(draining, func() { listener.Close() })
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)

	var clients sync.WaitGroup
	defer clients.Wait()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // Out of descriptors, until a client leaves.
			continue
		}
		clients.Add(1)
		go func() {
			defer clients.Done()
			g.serve(draining, conn)
		}()
	}
}
