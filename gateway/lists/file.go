package lists

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"
)

// fileInterval is how soon a ban is saved. An operator's change is saved at once.
const fileInterval = 5 * time.Second

// InFile returns the lists of a lone gateway, as they were left at path.
// write must leave the whole file or none.
func InFile(path string, write func(path string, text []byte) error, log *zap.Logger) (*Lists, error) {
	l := newLists(fileStore{path, write}, fileInterval, log)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	var records []record
	if err == nil {
		err = json.Unmarshal(text, &records)
	}
	if err != nil {
		return nil, fmt.Errorf("read the lists: %w; restore %s, or delete it to start without its entries", err, path)
	}
	for i := range records {
		l.merge(&records[i])
	}
	return l, nil
}

type fileStore struct {
	path  string
	write func(path string, text []byte) error
}

func (s fileStore) exchange(_ context.Context, l *Lists) error {
	changed := l.toSend(math.MaxInt)
	if len(changed) == 0 {
		return nil
	}
	l.mutex.Lock()
	all := slices.Collect(maps.Values(l.records))
	l.mutex.Unlock()
	text, err := json.Marshal(all)
	if err == nil {
		err = s.write(s.path, text)
	}
	if err == nil {
		l.exchanged(changed, nil)
	}
	return err
}
