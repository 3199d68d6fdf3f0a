package store

import (
	"errors"
	"path"
)

// asset is a file, and the release that has it from the source.
type asset struct {
	File
	revision string
}

// shareAssets links each release's assets into all the others, the old ones too. A container
// sees only the one release that it mounted, yet may be asked for what any page refers to.
func (s *Store) shareAssets(newest string, isAsset func(string) bool) error {
	if isAsset == nil {
		return nil
	}
	revisions, err := s.onDisk()
	if err != nil {
		return err
	}
	assets, err := s.filesOf(append([]string{newest}, revisions...), isAsset)
	if err != nil {
		return err
	}
	for _, revision := range revisions {
		for _, a := range assets {
			if err := s.lend(a, revision); err != nil {
				return err
			}
		}
	}
	return nil
}

// filesOf takes each path from the first release that has it.
func (s *Store) filesOf(revisions []string, wanted func(string) bool) (map[string]asset, error) {
	found := map[string]asset{}
	for _, revision := range revisions {
		files, err := s.readManifest(s.manifestName(revision))
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			if _, taken := found[f.Path]; !taken && wanted(f.Path) {
				found[f.Path] = asset{f, revision}
			}
		}
	}
	return found, nil
}

// lend never replaces what a release has, and passes over an asset that was lost from its own release.
func (s *Store) lend(a asset, revision string) error {
	from, to := releaseDir(a.revision)+"/"+a.Path, releaseDir(revision)+"/"+a.Path
	if s.Step(); revision == a.revision || s.top.exists(to) {
		return nil
	}
	if info, err := s.top.lstat(from); err != nil || !servable(info) {
		return nil
	}
	err := s.link(from, to, a.File)
	if errors.Is(err, errNotDir) {
		return nil
	}
	s.markDirty(path.Dir(to))
	return err
}

// withdrawAssets removes from the kept releases what only the expired ones had lent them.
func (s *Store) withdrawAssets(kept, expired []string) error {
	for _, revision := range kept {
		// Without its record, a release's own files cannot be told from those lent to it.
		if files, err := s.readManifest(s.manifestName(revision)); files == nil {
			return err
		}
	}
	needed, err := s.filesOf(kept, func(string) bool { return true })
	if err != nil {
		return err
	}
	stale, err := s.filesOf(expired, func(name string) bool { return needed[name].revision == "" })
	if err != nil {
		return err
	}
	for _, revision := range kept {
		if err := s.withdraw(stale, revision); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) withdraw(stale map[string]asset, revision string) error {
	release, err := s.top.sub(releaseDir(revision))
	if err != nil {
		return err
	}
	defer release.close()
	for name := range stale {
		s.Step()
		if info, err := release.lstat(name); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if err := release.root.Remove(name); err != nil {
			return err
		}
		release.removeEmptyParents(name)
	}
	return nil
}
