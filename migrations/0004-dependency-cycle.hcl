migration "dependency-cycle" {
  revision = 2
  summary  = "The stored dependencies form a cycle"
  effect   = "lasting"
  phase    = "structure"
  errors   = ["Cycle: … (destroy)"]
  links    = ["https://github.com/hashicorp/terraform/issues/25611"]

  why = <<-EOT
    The state remembers dependencies that the configuration has since reversed, and a destroy then stops with
    "Cycle: a (destroy), b (destroy)". The patch drops one of them.
  EOT

  caution = <<-EOT
    The dependencies that stay decide the order of destruction, so you choose the one to drop: in a session, or
    with `--var drop_edge=FROM,TO`. Separate several with semicolons. While the configuration still declares
    a resource of the cycle, a refresh takes its dependencies from there, so the cycle is only suspected.
  EOT

  proven = <<-EOT
    Terraform 1.15.5 cannot destroy two null_resources with an injected cycle, and does after the patch.
  EOT

  next = "Run `terraform plan`."

  match {
    types = ["*"]
  }

  variable "drop_edge" {
    description = "The dependency to drop, as FROM,TO where FROM depends on TO."
    choices     = it.edges
  }

  edit {
    algorithm     = "cycles"
    remove_chosen = var.drop_edge
  }

  suspect {
    when    = it.is_overridden
    because = "the configuration still declares a resource of this cycle, and the next apply takes its dependencies from there. The cycle stops only a run that replaces these resources, or a destroy with -refresh=false"
  }

  test "the configuration overrides the cycle" {
    verdict = "suspected"
    config  = "resource \"x\" \"a\" {}"
    resources = [
      { name = "a", instances = [{ dependencies = ["x.b"] }] },
      { name = "b", instances = [{ dependencies = ["x.a"] }] },
    ]
  }

  test "the chosen edge goes, and so does a list that it leaves empty" {
    verdict = "confirmed"
    vars    = { drop_edge = "x.b,x.a" }
    resources = [
      { name = "a", instances = [{ id = 1, dependencies = ["x.b"] }] },
      { name = "b", instances = [{ id = 2, dependencies = ["x.a"] }] },
    ]
    after_resources = [
      { name = "a", instances = [{ id = 1, dependencies = ["x.b"] }] },
      { name = "b", instances = [{ id = 2 }] },
    ]
  }

  test "an edge outside the cycle is no choice" {
    verdict = "confirmed"
    vars    = { drop_edge = "x.a,x.c" }
    resources = [
      { name = "a", instances = [{ dependencies = ["x.b", "x.c"] }] },
      { name = "b", instances = [{ dependencies = ["x.a"] }] },
      { name = "c" },
    ]
  }

  test "a resource that depends on itself is a cycle" {
    vars            = { drop_edge = "x.a,x.a" }
    resources       = [{ name = "a", instances = [{ dependencies = ["x.a", "x.gone"] }] }]
    after_resources = [{ name = "a", instances = [{ dependencies = ["x.gone"] }] }]
  }

  test "a resource may depend on one that is gone" {
    resources = [{ name = "a", instances = [{ dependencies = ["x.gone"] }] }]
  }

  test "two instances of a module may point opposite ways" {
    resources = [
      { module = "module.m[0]", name = "a", instances = [{ dependencies = ["module.m.x.b"] }] },
      { module = "module.m[0]", name = "b" },
      { module = "module.m[1]", name = "a" },
      { module = "module.m[1]", name = "b", instances = [{ dependencies = ["module.m.x.a"] }] },
    ]
  }
}
