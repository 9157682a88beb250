package integration

import (
	"cmp"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const modulePath = "github.com/cepd/cepd"

const unnamable = "(a type that no program can name)"

// publicPackages loads the packages that another module can import.
func publicPackages(t *testing.T, root string) (packages []*types.Package) {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", `{{if ne .Name "main"}}{{.ImportPath}}={{.Export}}{{end}}`, "./...")
	list.Dir, list.Stderr = root, t.Output()
	output, err := list.Output()
	must(t, cmp.Or(listSources(), err))
	for line := range strings.FieldsSeq(string(output)) {
		path, compiled, _ := strings.Cut(line, "=")
		if strings.Contains(path, "/internal/") || compiled == "" {
			continue
		}
		loaded, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(compiled) }).Import(path)
		must(t, err)
		packages = append(packages, loaded)
	}
	return packages
}

// goAPI lists what a program can use of some packages, one fact a line.
// It sees through aliases, so a type may move to an internal package as long as its public name stays.
type goAPI struct {
	// publicName has a type's first public name, by its declared package and name.
	publicName map[string]string
	// synonyms has that first name for each public name of a type.
	synonyms map[string]string
	lines    []string
}

func declaredAs(named *types.Named) string {
	return named.Obj().Pkg().Path() + "." + named.Obj().Name()
}

func describeGoAPI(packages []*types.Package) *goAPI {
	a := &goAPI{publicName: map[string]string{}, synonyms: map[string]string{}}
	var exported []types.Object
	for _, p := range packages {
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				exported = append(exported, p.Scope().Lookup(name))
			}
		}
	}
	for _, object := range exported {
		_, isType := object.(*types.TypeName)
		if named, isNamed := types.Unalias(object.Type()).(*types.Named); isType && isNamed {
			first := cmp.Or(a.publicName[declaredAs(named)], qualified(object))
			a.publicName[declaredAs(named)] = first
			a.synonyms[qualified(object)] = first
		}
	}
	for _, object := range exported {
		a.addObject(object)
	}
	return a
}

func qualified(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }

func (a *goAPI) add(format string, args ...any) {
	a.lines = append(a.lines, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (a *goAPI) addObject(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		a.add("%s const %s = %s", qualified(object), a.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		a.add("%s var %s", qualified(object), a.spell(object.Type()))
	case *types.Func:
		a.add("%s %s", qualified(object), a.spell(object.Type()))
	case *types.TypeName:
		a.addType(qualified(object), types.Unalias(object.Type()))
	}
}

func (a *goAPI) addType(name string, typ types.Type) {
	if structure, isStruct := typ.Underlying().(*types.Struct); isStruct {
		a.add("%s type struct", name)
		a.addFields(name, structure)
	} else {
		// An interface is one line, because a further method would break those who implement it.
		a.add("%s type %s", name, a.spell(typ.Underlying()))
	}
	if types.Comparable(typ) {
		a.add("%s is comparable", name)
	}
	if types.IsInterface(typ) {
		return
	}
	for receiver, of := range map[string]types.Type{"method": typ, "pointer method": types.NewPointer(typ)} {
		for method := range types.NewMethodSet(of).Methods() {
			if method.Obj().Exported() {
				a.add("%s %s %s %s", name, receiver, method.Obj().Name(), a.spell(method.Type()))
			}
		}
	}
}

// addFields tells promoted fields from a struct's own, which alone can be named in a literal.
func (a *goAPI) addFields(name string, structure *types.Struct) {
	for i := range structure.NumFields() {
		field := structure.Field(i)
		if field.Exported() {
			a.add("%s field %s %s %s", name, field.Name(), a.spell(field.Type()), structure.Tag(i))
		}
		if inner, isStruct := field.Type().Underlying().(*types.Struct); isStruct && field.Embedded() {
			a.addFields(name+" promoted", inner)
		}
	}
}

// spell writes a type with public names, and without the names of parameters.
func (a *goAPI) spell(typ types.Type) string {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		return a.spellNamed(typ)
	case *types.Basic:
		return types.Typ[typ.Kind()].Name() // uint8 for byte
	case *types.Pointer:
		return "*" + a.spell(typ.Elem())
	case *types.Slice:
		return "[]" + a.spell(typ.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", typ.Len(), a.spell(typ.Elem()))
	case *types.Map:
		return "map[" + a.spell(typ.Key()) + "]" + a.spell(typ.Elem())
	case *types.Signature:
		parameters := a.spellTuple(typ.Params())
		if typ.Variadic() {
			parameters += "..."
		}
		return strings.TrimSuffix("func("+parameters+") ("+a.spellTuple(typ.Results())+")", " ()")
	case *types.Interface:
		var methods []string
		for method := range typ.Methods() {
			methods = append(methods, method.Name()+" "+a.spell(method.Type()))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return types.TypeString(typ, (*types.Package).Name)
	}
}

func (a *goAPI) spellNamed(named *types.Named) string {
	if named.Obj().Pkg() == nil { // error
		return named.Obj().Name()
	}
	name, isPublic := a.publicName[declaredAs(named)]
	if !isPublic && strings.HasPrefix(named.Obj().Pkg().Path(), modulePath) {
		return unnamable
	}
	name = cmp.Or(name, qualified(named.Obj()))
	for argument := range named.TypeArgs().Types() {
		name += "[" + a.spell(argument) + "]"
	}
	return name
}

func (a *goAPI) spellTuple(tuple *types.Tuple) string {
	var spelled []string
	for variable := range tuple.Variables() {
		spelled = append(spelled, a.spell(variable.Type()))
	}
	return strings.Join(spelled, ", ")
}

func TestCompatGoAPI(t *testing.T) {
	t.Parallel()
	got := describeGoAPI(publicPackages(t, cmp.Or(*releaseSource, "..")))
	released := listing(t, "go.txt", got.lines)
	// Two types of the release may have become one. A line's subject keeps its name, and the types after it are respelled.
	typeName := regexp.MustCompile(`\w+\.\w+`)
	for i, line := range released {
		subject, fact, _ := strings.Cut(line, " ")
		released[i] = subject + " " + typeName.ReplaceAllStringFunc(fact, func(name string) string { return cmp.Or(got.synonyms[name], name) })
	}
	wantNoneGone(t, released, got.lines)
	for _, line := range got.lines {
		if strings.Contains(line, unnamable) { // its fields would be promised, and no test would hold them
			t.Errorf("%s: give that type an alias", line)
		}
	}
}
