package route

import "bytes"

// node indexes patterns by their folded segments, so that the cost of a search
// depends on the path and not on the number of routes.
type node struct {
	literals map[string]*node
	variable *node
	ends     []*pattern
	subtrees []*pattern
}

func (n *node) insert(p *pattern) {
	for _, s := range p.segments {
		n = n.child(s)
	}
	if p.subtree {
		n.subtrees = append(n.subtrees, p)
	} else {
		n.ends = append(n.ends, p)
	}
}

func (n *node) child(s segment) *node {
	if s.variable != "" {
		if n.variable == nil {
			n.variable = &node{}
		}
		return n.variable
	}
	if n.literals == nil {
		n.literals = map[string]*node{}
	}
	if n.literals[s.folded] == nil {
		n.literals[s.folded] = &node{}
	}
	return n.literals[s.folded]
}

// collect adds a hit for each pattern below n that matches the path from depth on.
func (s *search) collect(n *node, path reading, depth int) {
	for _, p := range n.subtrees {
		s.addHit(p, path, depth == len(path) && !s.endsInSlash)
	}
	if depth == len(path) {
		for _, p := range n.ends {
			s.addHit(p, path, false)
		}
		return
	}
	if n.literals != nil {
		s.folded = appendFolded(s.folded[:0], path[depth])
		child := n.literals[string(s.folded)]
		if depth == len(path)-1 {
			s.collectFormat(n, path)
		}
		if child != nil {
			s.collect(child, path, depth+1)
		}
	}
	if n.variable != nil {
		s.collect(n.variable, path, depth+1)
	}
}

// collectFormat reads "/buy.json" as "/buy", as Rails and older Spring do. Files
// such as "/buy.css" are left alone.
func (s *search) collectFormat(n *node, path reading) {
	dot := bytes.LastIndexByte(s.folded, '.')
	if dot < 0 {
		return
	}
	format, header := string(s.folded[dot:]), &s.req.HTTP.Header
	if (header.IsGet() || header.IsHead()) && format != ".json" && format != ".xml" {
		return
	}
	if child := n.literals[string(s.folded[:dot])]; child != nil {
		for _, p := range child.ends {
			s.addHit(p, path, true)
		}
	}
}
