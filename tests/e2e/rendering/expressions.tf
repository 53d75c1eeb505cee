variable "pools" {
  type    = map(object({ most = optional(string, 5), zones = optional(set(string), ["b", "a"]), weight = number }))
  default = { web = { weight = "3" }, api = { most = "10%", weight = 1, unknown = true } }
}

variable "none" {
  default = null
}

locals {
  items = [{ name = "b", size = 2 }, { name = "a", size = 1 }, { name = "b", size = 3 }]
  results = {
    types      = var.pools
    sums       = [1 + 2 * 3, 7 / 2, 7 % 4, 1 - 3, -local.items[0].size, "2" + 1, (1 + 2) * 3]
    logic      = [1 < 2 && !false, "a" == "b" || 2 >= 2, var.none == null, [1] != [], "1" == 1, 1.0 == 1]
    choices    = [var.none != null ? "a" : "b", try(var.none.a, local.items[9], "last"), can(local.items[0].name)]
    loops      = [[for index, one in local.items : "${index}${one.name}" if one.size > 1], { for one in local.items : one.name => one.size... }]
    keys       = [[for key, _ in { b = 1, a = 2 } : key], [for key, one in toset(["y", "x"]) : key], { (local.items[1].name) = 1 }]
    splats     = [local.items[*].name, local.items.*.size, var.none[*], local.items.0.name]
    maps       = [merge({ a = 1 }, null, { a = 2, b = 3 }), merge(local.items...), lookup({ a = 1 }, "b", 2), keys(var.pools), values({ b = 1, a = 2 }), zipmap(["a"], [1])]
    lists      = [concat([1], [2]), flatten([[1, [2]], 3]), distinct([1, 1, 2]), compact(["", "a"]), element([1, 2], 3), one([1]), range(3), range(1, 3), sort(["b", "a"]), length(local.items), contains([1], 1)]
    firsts     = [coalesce(null, "", "a"), coalescelist([], [1]), min(1, 2), max(1, 2), ceil(1.2), floor(1.8), tonumber("5"), tobool("true"), tostring(5)]
    texts      = [format("%s-%d%%", "a", 5), join(",", ["a", 1]), split(",", "a,b"), replace("a-b", "-", "_"), upper("a"), lower("A"), trimspace(" a\n"), chomp("a\n\n"), indent(2, "a\nb"), basename("a/b")]
    ends       = [trimprefix("ab", "a"), trimsuffix("ab", "b"), startswith("ab", "a"), endswith("ab", "a"), strcontains("ab", "b"), length("abc")]
    escapes    = ["a\n\"${"b"}\"\t\\n $${c} %%{d}", "${1}", "%{for one in [1, 2]}${one},%{endfor}", " a ${~"b"~} c"]
    codecs     = [jsonencode({ b = [1, true, null], a = "x" }), jsondecode("{\"a\": [1]}"), yamldecode(yamlencode({ a = ["0", "10%", "yes", 1] }))]
    files      = [fileset(path.module, "text/*.t{pl,xt}"), file("${path.module}/text/b.txt"), fileexists("text/c"), templatefile("text/a.tpl", { m = { b = 1, a = 2 }, on = false })]
    plain_text = <<TEXT
  a ${local.items[0].name} \n
%{~if true} b%{endif}
TEXT
    indented   = <<-TEXT
      a:
        ${indent(2, "b\nc")}

      %{~for one in local.items~}
        - ${one.name}
      %{~endfor~}
      %{if false}
      d
      %{else}
      e
      %{endif}
    TEXT
    joined     = <<-TEXT
      a:
        %{for one in local.items~}
        - ${one.name}
        %{endfor~}
      b: 1
    TEXT
    flush_left = <<-TEXT
      a:
%{if true~}
        b: 1
%{endif~}
      c: 1
    TEXT
    no_marks   = <<-TEXT
      a:

        ${indent(2, "b\nc")}
      %{if true}
      d
      %{endif}
    TEXT
  }
}

resource "terraform_data" "pool" {
  input = jsonencode({
    apiVersion = "karpenter.sh/v1", kind = "NodePool", metadata = { name = "web" }
    spec       = { template = { spec = { nodeClassRef = { group = "example.com", kind = "TestNodeClass", name = "main" } } } }
  })
}

# A difference is reported with the name of its field.
resource "terraform_data" "class" {
  input = jsonencode({
    apiVersion = "example.com/v1", kind = "TestNodeClass", metadata = { name = "main" }
    spec       = { for name, result in local.results : name => jsonencode(result) }
  })
}
