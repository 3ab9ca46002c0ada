package extract

// Texts is a config value that is one text or a list of them.
type Texts []string

// UnmarshalYAML reads either form.
func (t *Texts) UnmarshalYAML(unmarshal func(any) error) error {
	var one string
	if unmarshal(&one) == nil {
		*t = Texts{one}
		return nil
	}
	return unmarshal((*[]string)(t))
}
