migration "duplicate-instance" {
  revision = 1
  summary  = "An instance is in the state more than once"
  effect   = "lasting"
  phase    = "structure"
  errors   = ["Duplicate resource instance in state"]
  links    = ["https://github.com/hashicorp/terraform/issues/4942"]

  why = <<-EOT
    After a bad merge or edit, Terraform refuses the state with "Duplicate resource instance in state".
    Of identical copies, the first is kept.
  EOT

  caution = <<-EOT
    Copies that differ may each be the only record of a real object, so they get advice and no patch.
    `state pull` fails on such a state, so one that is reached only through the CLI cannot be repaired.
  EOT

  proven = <<-EOT
    Terraform 1.15.5 refuses a null_resource with an injected copy, and plans no change after the patch.
  EOT

  next = <<-EOT
    %{if it.identical}Run `terraform plan`.%{else}
    Compare the copies at lines ${join(" and ", it.lines)} of the state with the real objects. In a copy of the
    file, delete the one that is wrong, or give it another name.%{endif}
  EOT

  match {
    types = ["*"]
    mode  = "any"
  }

  edit {
    algorithm = "duplicates"
    remove    = true
  }

  advise {
    when    = !it.identical
    because = "the copies differ"
  }

  test "the first of identical copies stays" {
    verdict = "confirmed"
    resources = [{ instances = [
      { index_key = 0, attributes = { id = "a" } },
      { index_key = 1, attributes = { id = "b" } },
      { index_key = 0, attributes = { id = "a" } },
    ] }]
    after_resources = [{ instances = [
      { index_key = 0, attributes = { id = "a" } },
      { index_key = 1, attributes = { id = "b" } },
    ] }]
  }

  test "a resource that is listed twice is listed once" {
    before          = { id = "a" }
    resources       = [{ name = "a" }, { name = "b" }, { name = "a" }]
    after_resources = [{ name = "a" }, { name = "b" }]
  }

  test "copies that differ get advice" {
    next_contains = "Compare the copies"
    resources     = [{ instances = [{ attributes = { id = "a" } }, { attributes = { id = "b" } }] }]
  }

  test "a deposed object is no copy, and a number is not a string" {
    resources = [{ instances = [
      { index_key = 0, attributes = { id = "a" } },
      { index_key = 0, deposed = "00000001", attributes = { id = "a" } },
      { index_key = "0", attributes = { id = "a" } },
    ] }]
  }
}
