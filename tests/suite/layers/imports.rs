//! Reads a crate's source, and finds which module imports from which. Unit tests are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

/// The names that lead to a module or an item.
type Names = Vec<String>;

pub struct Crate {
    modules: BTreeMap<Names, Module>,
    /// Each `to` is the module that defines the item, whichever module re-exports it.
    pub imports: Vec<Import>,
    /// Each `to` is a path that starts outside the crate.
    pub external: Vec<Import>,
}

pub struct Import {
    pub from: Names,
    pub to: Names,
    file: PathBuf,
    written: Names,
}

#[derive(Default)]
struct Module {
    file: PathBuf,
    is_folder: bool,
    /// What its `use` items bind, with the path of each.
    aliases: BTreeMap<String, Names>,
    globs: Vec<Names>,
    /// The names of the items that it defines.
    defined: BTreeSet<String>,
    /// Every path that it mentions.
    paths: BTreeSet<Names>,
}

impl Crate {
    pub fn read(directory: &Path) -> Self {
        let mut own = Self { modules: BTreeMap::new(), imports: Vec::new(), external: Vec::new() };
        let root = ["lib.rs", "main.rs"].map(|name| directory.join(name));
        own.add_file(Vec::new(), root.iter().find(|file| file.exists()).unwrap(), directory);
        for (from, module) in &own.modules {
            for written in &module.paths {
                let (list, to) = match own.resolve(from, written, 0) {
                    Some(Ok(module)) => (&mut own.imports, module),
                    Some(Err(path)) => (&mut own.external, path),
                    None => (&mut own.external, written.clone()),
                };
                let (from, file, written) = (from.clone(), module.file.clone(), written.clone());
                list.push(Import { from, to, file, written });
            }
        }
        own
    }

    pub fn is_folder(&self, module: &[String]) -> bool {
        self.modules[module].is_folder
    }

    /// `children` is the directory that holds the files of its submodules.
    fn add_file(&mut self, names: Names, file: &Path, children: &Path) {
        let text =
            std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        self.add_module(names, &syntax.items, file, children);
    }

    fn add_module(&mut self, names: Names, items: &[Item], file: &Path, children: &Path) {
        let mut module =
            Module { file: file.into(), is_folder: children.is_dir(), ..Module::default() };
        for item in items {
            module.defined.extend(name_of(item));
            match item {
                Item::Mod(child) if is_for_tests(&child.attrs) => {}
                Item::Mod(child) => {
                    let name = child.ident.to_string();
                    let (folder, names) = (children.join(&name), [&names[..], &[name]].concat());
                    match (&child.content, folder.with_extension("rs")) {
                        (Some((_, items)), _) => self.add_module(names, items, file, &folder),
                        (None, plain) if plain.exists() => self.add_file(names, &plain, &folder),
                        (None, _) => self.add_file(names, &folder.join("mod.rs"), &folder),
                    }
                }
                _ => module.visit_item(item),
            }
        }
        self.modules.insert(names, module);
    }

    /// Where `path`, written in `from`, leads: `Ok` with the last module of this crate on the way,
    /// or `Err` with a path outside the crate. `None` if `from` does not know its first name.
    fn resolve(
        &self,
        from: &[String],
        path: &[String],
        depth: u32,
    ) -> Option<Result<Names, Names>> {
        Some(self.find(from, path, depth)?.map(|(module, _)| module))
    }

    /// As `resolve`, and also tells whether the path names that module itself and not an item in it.
    fn find(
        &self,
        from: &[String],
        path: &[String],
        depth: u32,
    ) -> Option<Result<(Names, bool), Names>> {
        let mut at = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            match &**name {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ => match self.look_up(&at, name, depth) {
                    Some(Ok((module, true))) => at = module,
                    None if index > 0 => return Some(Ok((at, false))),
                    other => return other,
                },
            }
        }
        Some(Ok((at, true)))
    }

    fn look_up(
        &self,
        at: &[String],
        name: &String,
        depth: u32,
    ) -> Option<Result<(Names, bool), Names>> {
        // `use log::log` and globs that import each other would never end.
        let module = self.modules.get(at).filter(|_| depth < 8)?;
        let child = [at, std::slice::from_ref(name)].concat();
        if self.modules.contains_key(&child) {
            Some(Ok((child, true)))
        } else if module.defined.contains(name) {
            Some(Ok((at.to_vec(), false)))
        } else if let Some(path) = module.aliases.get(name) {
            self.find(at, path, depth + 1).or_else(|| Some(Err(path.clone())))
        } else {
            let mut others = module.globs.iter().filter(|glob| glob[0] != *name);
            others.find_map(|glob| match self.find(at, glob, depth + 2)? {
                Ok((other, true)) => self.look_up(&other, name, depth + 1),
                _ => None,
            })
        }
    }
}

impl Module {
    fn add_use(&mut self, mut path: Names, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree));
            }
            UseTree::Glob(_) => {
                self.paths.insert(path.clone());
                return self.globs.push(path);
            }
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.aliases.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.insert(path);
    }

    /// A macro's arguments are not parsed, so this takes each run of `a::b` in them for a path.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Names::new(), 0);
        for token in tokens.into_iter().map(Some).chain([None]) {
            if matches!(&token, Some(TokenTree::Punct(mark)) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 || !matches!(token, Some(TokenTree::Ident(_))) {
                self.add_path(std::mem::take(&mut path));
            }
            match token {
                Some(TokenTree::Ident(name)) => path.push(name.to_string()),
                Some(TokenTree::Group(group)) => self.add_tokens(group.stream()),
                _ => {}
            }
        }
    }

    /// A lone name in lower case is most likely a variable, even if a module has the same name.
    fn add_path(&mut self, path: Names) {
        if path.len() > 1 || path.first().is_some_and(|name| name.starts_with(char::is_uppercase)) {
            self.paths.insert(path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.add_use(Vec::new(), &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    /// `pub(in crate::a)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

impl std::fmt::Display for Import {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let file = self.file.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap_or(&self.file);
        write!(out, "{} uses {}", file.display(), self.written.join("::"))
    }
}
