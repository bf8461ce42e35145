migration "deposed-twin" {
  revision = 1
  summary  = "A deposed object has the id of the current one"
  effect   = "lasting"
  phase    = "structure"
  symptom  = "The plan destroys a deposed object that is the live one"

  why = <<-EOT
    The next apply destroys each deposed object. If one has the id of the current object, that apply destroys the live
    one. The patch makes Terraform forget the deposed entry.
  EOT

  caution = <<-EOT
    An id does not identify an object of every type: two `local_file`s with the same content share theirs. So a twin
    whose other attributes differ is patched only when named. Other deposed objects are left to be destroyed.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, the plan destroys the twin before the patch, and has no change after it."
  next   = "Run `terraform plan`: it should no longer destroy a deposed object here."

  match {
    types = ["*"]
  }

  edit {
    algorithm = "deposed-twins"
    remove    = true
  }

  confirm {
    because = "both entries record the same object, which the next apply would destroy"
  }

  suspect {
    when            = length(it.differences) > 0
    because         = "they differ in ${join(", ", it.differences)}. If they are one real object, the next apply destroys it"
    only_when_named = true
  }

  test "an equal twin goes" {
    verdict         = "confirmed"
    resources       = [{ instances = [{ attributes = { id = "ab" } }, { deposed = "deadbeef", attributes = { id = "ab" } }] }]
    after_resources = [{ instances = [{ attributes = { id = "ab" } }] }]
  }

  test "one that differs must be named" {
    verdict   = "suspected"
    named     = false
    resources = [{ instances = [{ attributes = { id = "ab", n = 1 } }, { deposed = "deadbeef", attributes = { id = "ab", n = 2 } }] }]
  }

  test "every random_password has the id none" {
    resources = [{ instances = [
      { attributes = { id = "none", result = "ab" } }, { deposed = "deadbeef", attributes = { id = "none", result = "cd" } },
    ] }]
  }
}
