package app

import (
	"context"
	"net/http"
	"path/filepath"
	"time"

	"stockgate/gateway/lists"
	"stockgate/internal/embedded"
	"stockgate/stockd"
	"stockgate/stockd/stock"
)

// ListPath is where the admin listener serves a list.
func ListPath(list lists.List) string { return "/v1/gateway/" + string(list) }

// Listing is the entries of a list that are in force.
type Listing struct {
	Entries []lists.Entry `json:"entries"`
}

// ListRemoval takes subjects off a list.
type ListRemoval struct {
	Subjects []string `json:"subjects"`
}

// ListAddition puts subjects on a list.
type ListAddition struct {
	Subjects []string `json:"subjects"`
	// For is nil for entries that stay until they are removed.
	For    *stock.Duration `json:"for,omitzero"`
	Reason string          `json:"reason,omitempty"`
}

// ListChange is the answer to an addition or a removal.
type ListChange struct {
	Subjects []lists.Subject `json:"subjects"`
	// Stored is false while only this gateway's memory has the change.
	Stored bool `json:"stored"`
}

// openLists reads the lists before the first request, if their store answers.
func (a *App) openLists(ctx context.Context) (err error) {
	if !a.config.Embedded() {
		a.lists = lists.InRedis(a.Node.Pipe, a.log)
	} else if a.lists, err = lists.InFile(filepath.Join(a.config.DataDir, "lists.json"), embedded.WriteFile, a.log); err != nil {
		return err
	}
	a.lists.Sync(ctx)
	a.background(a.lists.Run)
	return nil
}

func (a *App) mountLists() {
	for _, list := range []lists.List{lists.Allow, lists.Deny, lists.Bans} {
		api := listAPI{a.lists, list}
		a.mount("GET "+ListPath(list), api.show)
		a.mount("POST "+ListPath(list)+"/remove", api.remove)
		if list != lists.Bans {
			a.mount("POST "+ListPath(list), api.add)
		}
	}
}

type listAPI struct {
	lists *lists.Lists
	list  lists.List
}

func (l listAPI) show(w http.ResponseWriter, r *http.Request) error {
	l.lists.Sync(r.Context())
	return stockd.Reply(w, Listing{l.lists.Entries(time.Now(), l.list)}, nil)
}

func (l listAPI) add(w http.ResponseWriter, r *http.Request) error {
	addition, err := stockd.Decode[ListAddition](w, r)
	switch {
	case err != nil:
		return err
	case addition.For != nil && *addition.For <= 0:
		return stock.Refuse(stock.BadRequest, "for must be above zero; leave it out for an entry that stays")
	case len(addition.Reason) > stock.MaxTextBytes:
		return stock.Refuse(stock.TooLarge, "a reason can have %d bytes at most", stock.MaxTextBytes)
	}
	return l.change(w, r, addition.Subjects, func(now time.Time, subjects []lists.Subject) error {
		var until time.Time
		if addition.For != nil {
			until = now.Add(time.Duration(*addition.For))
		}
		return l.lists.Add(now, l.list, subjects, until, addition.Reason)
	})
}

func (l listAPI) remove(w http.ResponseWriter, r *http.Request) error {
	removal, err := stockd.Decode[ListRemoval](w, r)
	if err != nil {
		return err
	}
	return l.change(w, r, removal.Subjects, func(now time.Time, subjects []lists.Subject) error {
		return l.lists.Remove(now, l.list, subjects)
	})
}

func (l listAPI) change(w http.ResponseWriter, r *http.Request, texts []string, apply func(time.Time, []lists.Subject) error) (err error) {
	if len(texts) == 0 {
		return stock.Refuse(stock.BadRequest, `subjects is required, such as ["user:ann", "203.0.113.0/24"]`)
	}
	subjects := make([]lists.Subject, len(texts))
	for i, text := range texts {
		if subjects[i], err = lists.ParseSubject(text); err != nil {
			return stock.Refuse(stock.BadRequest, "%v", err)
		}
	}
	l.lists.Sync(r.Context()) // Another gateway may have just changed the same entries.
	if err := apply(time.Now(), subjects); err != nil {
		return err
	}
	return stockd.Reply(w, ListChange{Subjects: subjects, Stored: l.lists.Sync(r.Context())}, nil)
}
