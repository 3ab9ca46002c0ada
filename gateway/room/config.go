package room

import (
	"cmp"
	"fmt"
	"html/template"
	"regexp"
	"time"

	"stockgate/internal/setting"
	"stockgate/limiter"
)

const (
	maxSKUs           = 1000
	defaultTurn       = 2 * time.Minute
	minTurn, maxTurn  = time.Second, time.Hour
	defaultCapacity   = 5_000_000
	maxCapacity       = 1_000_000_000
	shortestAdmission = time.Microsecond
)

// Config is one of `waiting_rooms:`.
type Config struct {
	SKUs []string `yaml:"skus"`
	// Admit is the most people to call in a period, such as "50/s".
	Admit string `yaml:"admit"`
	// Turn is how long a person who is called has to buy.
	Turn time.Duration `yaml:"turn"`
	// Capacity is the most people that Redis keeps a place for.
	Capacity int `yaml:"capacity"`
	// Page is the file of the shop's own template; see ReadPage.
	Page string `yaml:"page"`

	page *template.Template
}

// A name becomes part of a path, a cookie's name and a Redis key.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// New checks a room's config. It does no I/O; Connect makes the room usable.
func New(name string, config Config) (*Room, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("%q cannot name a waiting room; use up to 64 letters, digits, dashes and underscores, as in `drop`", name)
	}
	r := &Room{
		Name:     name,
		Cookie:   "stockgate_room_" + name,
		ids:      map[string]bool{},
		turn:     cmp.Or(config.Turn, defaultTurn),
		capacity: cmp.Or(config.Capacity, defaultCapacity),
		page:     cmp.Or(config.page, builtInPage),
	}
	if len(config.SKUs) == 0 || len(config.SKUs) > maxSKUs {
		return nil, setting.Errorf("skus", `must list from 1 to %d SKUs (got %d), as in skus: ["1001"]`, maxSKUs, len(config.SKUs))
	}
	for i, sku := range config.SKUs {
		if sku == "" || r.ids[sku] {
			return nil, setting.At("skus", i, fmt.Errorf("%q is empty or listed twice; remove it", sku))
		}
		r.ids[sku] = true
	}
	admit, err := limiter.ParseRate(config.Admit)
	if err != nil {
		return nil, setting.Under("admit", err)
	}
	r.interval = max(admit.Period/time.Duration(admit.Rate), shortestAdmission)
	if r.turn < minTurn || r.turn > maxTurn {
		return nil, setting.Errorf("turn", "must be from %s to %s (got %s); leave it out for %s", minTurn, maxTurn, r.turn, defaultTurn)
	}
	if r.capacity < 1 || r.capacity > maxCapacity {
		return nil, setting.Errorf("capacity", "must be from 1 to %d (got %d); leave it out for %d", maxCapacity, r.capacity, defaultCapacity)
	}
	return r, nil
}
