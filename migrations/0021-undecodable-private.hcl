migration "undecodable-private" {
  revision = 1
  summary  = "The provider's private data cannot be decoded"
  effect   = "lasting"
  phase    = "values"
  symptom  = "Terraform cannot lock the state, although nobody holds the lock"
  errors   = ["Error acquiring the state lock", "Invalid state file format", "Error Decoding Private State"]

  why = <<-EOT
    `private` holds JSON in base64. If it is not base64, Terraform cannot load the state, and reports "Error acquiring
    the state lock" or "Invalid state file format". If it is not JSON, the provider stops with "Error Decoding Private
    State" or "invalid character". The patch deletes it.
  EOT

  caution = <<-EOT
    The stored timeouts of the resource go with it, until its next update. A provider that uses neither of
    HashiCorp's libraries may store something other than JSON, so that case is only suspected.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, the plan fails in both cases, and shows no change after the patch."
  next   = "Run `terraform plan`. Any timeouts that were stored for this resource are lost until its next update."

  match {
    types = ["*"]
    mode  = "any"
  }

  edit {
    algorithm = "invalid-private"
    remove    = true
  }

  rule_out {
    when    = found.lacks == "JSON" && known(plan) && !is_failing
    because = "the provider has planned with it"
  }

  confirm {
    because = found.lacks == "JSON" ? "it is not JSON, and the plan fails here" : "it is not base64, so Terraform cannot load the state"
  }

  suspect {
    when    = found.lacks == "JSON" && !is_failing
    because = "it is not JSON, which nearly every provider expects"
  }

  test "text that is not base64 goes" {
    verdict         = "confirmed"
    resources       = [{ instances = [{ attributes = {}, private = "!" }] }]
    after_resources = [{ instances = [{ attributes = {} }] }]
  }

  test "bytes that are not JSON are suspected" {
    verdict         = "suspected"
    resources       = [{ instances = [{ attributes = {}, private = "ew==" }] }]
    after_resources = [{ instances = [{ attributes = {} }] }]
  }

  test "JSON stays" {
    fields = { private = { schema_version = "1" } }
  }
}
