package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

// supervisor keeps one writer running, as a kubelet would.
type supervisor struct {
	kills int

	mu      sync.Mutex
	config  writerConfig
	process *controlplane.Process
	starts  int
}

func supervise(t *testing.T, server, dir string) *supervisor {
	s := &supervisor{config: writerConfig{Server: server}}
	require.NoError(t, s.start(t.Context(), dir))
	background(t, func(ctx context.Context) {
		for {
			code := s.process.Wait() // Only this goroutine replaces the process.
			assert.Contains(t, []int{-1, exitDenied}, code, s.process.Log())
			if !pause(ctx, 300*time.Millisecond) {
				return
			}
			if err := s.start(ctx, dir); err != nil {
				assert.Error(t, ctx.Err(), "start the writer: %v", err)
				return
			}
		}
	})
	return s
}

func (s *supervisor) start(ctx context.Context, dir string) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starts++
	s.config.Name = fmt.Sprint("writer-", s.starts)
	if s.config.Address, err = controlplane.FreeAddress(ctx); err != nil {
		return err
	}
	encoded, err := json.Marshal(s.config)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append(os.Environ(), writerEnv+"="+string(encoded), "GORACE=halt_on_error=1")
	s.process, err = controlplane.StartProcess(cmd, filepath.Join(dir, s.config.Name+".log"))
	return err
}

// killAtRandom kills the writer every few seconds. Each successor's clock is
// behind, right or ahead, by more or less than restoreAfter.
func (s *supervisor) killAtRandom(ctx context.Context, random *rand.Rand) {
	skews := []time.Duration{10 * time.Second, -5 * time.Second, 0, time.Second, -time.Second}
	for pause(ctx, time.Second+time.Duration(random.Int64N(int64(10*time.Second)))) {
		s.mu.Lock()
		s.config.Skew = skews[s.kills%len(skews)]
		s.process.Kill()
		s.kills++
		s.mu.Unlock()
	}
}

func (s *supervisor) startCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.starts
}

// pods returns the resourceVersions in the writer's cache.
func (s *supervisor) pods(ctx context.Context) (map[types.UID]string, error) {
	return ask[map[types.UID]string](ctx, s, "/pods")
}

func (s *supervisor) memory(ctx context.Context) (memory, error) {
	return ask[memory](ctx, s, "/memory")
}

func ask[T memory | map[types.UID]string](ctx context.Context, s *supervisor, path string) (answer T, err error) {
	s.mu.Lock()
	url := "http://" + s.config.Address + path
	s.mu.Unlock()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return answer, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("%s: %s", url, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}
