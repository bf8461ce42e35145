migration "helm-rollback" {
  revision = 1
  summary  = "helm 3 wrote this release, and the provider is back at helm 2"
  effect   = "lasting"
  phase    = "values"
  subject  = "schema-version"
  errors   = ["Resource instance managed by newer provider version"]
  links    = ["https://github.com/hashicorp/terraform-provider-helm/blob/v3.1.1/helm/resource_helm_release_stateupgrader.go"]

  why = <<-EOT
    Version 3 of the helm provider stores a helm_release in a new form, which version 2 refuses. The patch puts metadata
    and postrender back into lists, deletes what only version 3 has, and sets schema version 1.
  EOT

  caution = <<-EOT
    Going back to helm 3 loses nothing, so try that first. helm 2 has no write-only values, so a release that uses
    set_wo is not patched. There is no finding unless the provider's version or its schema shows helm 2.9 to 2.17.
  EOT

  proven = <<-EOT
    With a real API server, helm 2.17.0 cannot plan a release that 3.1.1 wrote. After the patch it plans no change, and
    3.1.1 can upgrade the state again.
  EOT

  next = <<-EOT
    First try to upgrade the provider helm again, with `terraform init -upgrade`. If you must stay on helm 2, pin it for
    everyone who uses this state. Then patch, and run `terraform plan`.
  EOT

  match {
    providers = ["hashicorp/helm"]
    types     = ["helm_release"]
    when      = field("schema_version") == 2 && (known(schema) ? schema.version == 1 : version_in(provider.version, ">= 2.9.0, < 3.0.0"))
  }

  edit {
    field = schema_version
    set   = 1
  }

  edit {
    field  = identity
    remove = true
  }

  edit {
    field = identity_schema_version
    set   = 0
  }

  edit {
    at   = [metadata, postrender]
    when = it == null || can(keys(it))

    # The upgrade to helm 3 makes up a postrender without a program.
    set = it == null || try(it.binary_path, null) == "" ? [] : [it]
  }

  # helm 2 would pass over these, but helm 3 would refuse them at the next upgrade.
  edit {
    at     = [resources, set_wo, set_wo_revision, take_ownership, timeouts]
    remove = true
  }

  hold {
    # The upgrade to helm 3 stores revision 1 for every release.
    when    = !contains([null, 1], try(self.set_wo_revision, null)) || (known(config) && contains(keys(config), "set_wo"))
    because = "it uses set_wo, which helm 2 does not have"
  }

  suspect {
    because = "a colleague or a pipeline may still run helm 3 on this state"
  }

  test "the form of helm 2 comes back" {
    verdict          = "suspected"
    provider_version = "2.17.0"
    fields           = { schema_version = 2, identity_schema_version = 0, identity = { release_name = "a" } }
    after_fields     = { schema_version = 1, identity_schema_version = 0 }
    before           = { metadata = { name = "a" }, postrender = null, resources = {}, set_wo = null, set_wo_revision = 1, take_ownership = false, timeouts = null }
    after            = { metadata = [{ name = "a" }], postrender = [] }
  }

  test "a postrender without a program goes" {
    provider_version = "2.17.0"
    fields           = { schema_version = 2 }
    after_fields     = { schema_version = 1 }
    before           = { postrender = { binary_path = "", args = [] } }
    after            = { postrender = [] }
  }

  test "write-only values cannot go back" {
    verdict          = "suspected"
    provider_version = "2.17.0"
    config           = "set_wo = []"
    fields           = { schema_version = 2 }
    before           = { set_wo_revision = 1 }
  }

  test "it is right for helm 3" {
    provider_version = "3.1.1"
    fields           = { schema_version = 2 }
    before           = { metadata = { name = "a" } }
  }
}
