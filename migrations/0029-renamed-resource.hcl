migration "renamed-resource" {
  revision = 1
  summary  = "The plan destroys it, and creates the same at another address"
  effect   = "lasting"
  phase    = "structure-fallback"
  subject  = "address"
  symptom  = "The plan destroys a resource, and creates it under another name"

  why = <<-EOT
    After a rename, a move into a module or a change from `count` to `for_each`, the plan destroys each object and
    creates it anew. The patch moves an object to the address at which the plan has the same known values. It also
    follows the instances of a `count` whose list has shifted.
  EOT

  caution = <<-EOT
    A clean plan does not prove a move: two passwords with equal arguments can be swapped unnoticed. So you must choose
    between equal candidates yourself. If you changed the name in order to get a new object, the patch cancels that.
    Equal settings such as `length` are no evidence, so such a match is patched only when named. So is one key of a
    `for_each` in place of another, unless the object's own name stays. An entry that holds a secret is moved only with
    `--agree`.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, renames, `count` to `for_each` and a shifted `count` plan no change after the patch."

  next = (
    !it.is_unique ? "Its own values cannot tell which address is right, and a wrong choice may plan cleanly too. Choose one yourself, or write a `moved` block."
    : it.is_shift ? "No `moved` block can shift instances. Use `for_each` to keep this from happening again."
    : "A `moved` block does the same as this patch, and also in every other workspace."
  )

  needs "plan" {}

  variable "rename" {
    description = "The old and the new address"
    choices     = it.choices
  }

  match {
    types = ["*"]
  }

  edit {
    algorithm = "renames"
    set       = it.is_unique ? it.choices[0] : var.rename
  }

  rule_out {
    when    = moved_to == ""
    because = "a `removed` block says that it is to go"
  }

  rule_out {
    when    = !it.is_unique && it.parent != null
    because = "its arguments may be known only once ${it.parent == null ? "" : it.parent} has moved"
  }

  suspect {
    because = it.is_unique ? "it has each value that is planned for the new one, and nothing else matches either address" : "the match is not unique"
  }

  suspect {
    when            = !it.is_telling
    because         = it.parallel == null ? "the plan would look the same if you wanted a new object" : "the instances of ${coalesce(it.parallel, "another resource")} would not shift along"
    only_when_named = true
  }

  test "the one match is followed" {
    verdict         = "suspected"
    plan            = { creates = ["x.new"], after = { name = "a" } }
    before          = { name = "a", id = "1" }
    after_resources = [{ name = "new" }]
  }

  test "equal candidates are never guessed between" {
    plan          = { creates = ["x.b", "x.c"], after = { name = "a" } }
    before        = { name = "a" }
    next_contains = "Choose one yourself"
  }

  test "the user chooses" {
    plan            = { creates = ["x.b", "x.c"], after = { name = "a" } }
    vars            = { rename = "x.test -> x.c" }
    before          = { name = "a" }
    after_resources = [{ name = "c" }]
  }

  test "another value makes another object" {
    plan   = { creates = ["x.new"], after = { name = "b" } }
    before = { name = "a" }
  }
}
