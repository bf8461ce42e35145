migration "tls-unset-values" {
  revision = 1
  summary  = "A certificate or a request of tls 3 would be made anew by tls 4"
  effect   = "lasting"
  phase    = "values"
  symptom  = "After an upgrade to tls 4, the plan replaces certificates whose configuration has not changed"

  why = <<-EOT
    Version 3 stores "" for each part of a subject that is not set, and null for a flag that is not set. Version 4
    plans null and false, and replaces the certificate for the difference. The patch stores what version 4 plans.
  EOT

  caution = <<-EOT
    Version 3 stores only a hash of each key, request and CA certificate, and version 4 replaces nothing when a hash
    changes. So the patch is made only if each of these is known, and still has that hash. A signed certificate
    therefore comes to light only after its CA and its request are patched.
  EOT

  proven = <<-EOT
    With Terraform 1.15.5, a CA, a request and a certificate of tls 3.1.0 are replaced by 4.3.0 before the patch, and
    kept after it. A changed subject and a changed key still replace them.
  EOT

  next = "Run `terraform plan`: it should keep the certificate, and update it in place."

  locals {
    flags = ["is_ca_certificate", "set_authority_key_id", "set_subject_key_id"]
    lists = ["dns_names", "ip_addresses", "uris"]

    hashed_inputs = [
      for name in ["private_key_pem", "ca_private_key_pem", "ca_cert_pem", "cert_request_pem"] : name
      if can(regex("^[0-9a-f]{40}$", self[name]))
    ]
    has_same_inputs = alltrue([
      for name in local.hashed_inputs :
      known(try(plan.after[name], null)) ? try(sha1(trimspace(plan.after[name])) == self[name], false) : false
    ])

    old_subject = [for block in try(coalesce(self.subject), []) : { for name, value in block : name => value if !contains([null, "", []], value) }]
    new_subject = [for block in try(coalesce(plan.after.subject), []) : { for name, value in block : name => value if !contains([null, "", []], value) }]

    harmless_causes = concat(
      [for name in local.flags : name if try(self[name], null) == null && try(plan.after[name], null) == false],
      [for name in local.lists : name if try(self[name], null) == [] && try(plan.after[name], null) == null],
    )
  }

  needs "plan" {
    when = version_in(provider.version, ">= 4.0.0") && length(local.hashed_inputs) > 0
  }

  match {
    providers = ["hashicorp/tls"]
    types     = ["tls_self_signed_cert", "tls_cert_request", "tls_locally_signed_cert"]
    when      = known(plan) && length(plan.replace_paths) > 0
  }

  edit {
    at = [
      subject[*].common_name, subject[*].country, subject[*].locality, subject[*].organization,
      subject[*].organizational_unit, subject[*].postal_code, subject[*].province, subject[*].serial_number,
      subject[*].street_address, dns_names, ip_addresses, uris,
    ]
    when = contains(["", []], it) && known(planned) && planned == null
    set  = null
  }

  edit {
    at            = [is_ca_certificate, set_authority_key_id, set_subject_key_id]
    allow_missing = true
    when          = it == null && known(planned) && planned == false
    set           = false
  }

  rule_out {
    when    = plan.is_forced || anytrue([for cause in plan.replace_paths : !startswith(cause, "subject") && !contains(local.harmless_causes, cause)])
    because = "the plan has another cause to replace it"
  }

  rule_out {
    when    = known(jsonencode(local.new_subject)) ? local.new_subject != local.old_subject : true
    because = "its subject changes"
  }

  rule_out {
    when    = !local.has_same_inputs
    because = "its key, its request or its CA changes, or is known only after the apply"
  }

  suspect {
    because = "the plan replaces it only for values that mean the same, and a new certificate may be wanted all the same"
  }

  test "an empty text becomes null, and a flag false" {
    verdict = "suspected"
    plan = {
      replace_paths = [["subject"], ["subject", 0, "country"], ["set_subject_key_id"], ["set_authority_key_id"]]
      after         = { subject = [{ common_name = "a", country = null }], set_subject_key_id = false, set_authority_key_id = false, private_key_pem = "key\n" }
    }
    before = { subject = [{ common_name = "a", country = "" }], set_subject_key_id = null, private_key_pem = "a62f2225bf70bfaccbc7f1ef2a397836717377de" }
    after = {
      subject            = [{ common_name = "a", country = null }], private_key_pem = "a62f2225bf70bfaccbc7f1ef2a397836717377de"
      set_subject_key_id = false, set_authority_key_id = false
    }
  }

  test "a changed subject is wanted" {
    plan   = { replace_paths = [["subject"]], after = { subject = [{ common_name = "b", country = null }] } }
    before = { subject = [{ common_name = "a", country = "" }] }
  }

  test "so is a new part of the subject" {
    plan   = { replace_paths = [["subject"]], after = { subject = [{ locality = null, country = "NL" }] } }
    before = { subject = [{ locality = "", country = "" }] }
  }

  test "so is a flag that is turned on" {
    plan   = { replace_paths = [["is_ca_certificate"], ["set_subject_key_id"]], after = { is_ca_certificate = true, set_subject_key_id = false } }
    before = { is_ca_certificate = null, set_subject_key_id = null }
  }

  test "so is another key, although the plan does not name it" {
    plan   = { replace_paths = [["set_subject_key_id"]], after = { set_subject_key_id = false, private_key_pem = "other" } }
    before = { set_subject_key_id = null, private_key_pem = "a62f2225bf70bfaccbc7f1ef2a397836717377de" }
  }

  test "a request that is made anew needs a new certificate" {
    type   = "tls_locally_signed_cert"
    plan   = { replace_paths = [["set_subject_key_id"]], after = { set_subject_key_id = false }, after_unknown = { cert_request_pem = true } }
    before = { set_subject_key_id = null, cert_request_pem = "a62f2225bf70bfaccbc7f1ef2a397836717377de" }
  }
}
