-- Two changes that Quarto makes to the notebooks on their way to the site.

-- Return the code of a cell that holds imports and nothing else, or nil.
local function imports_of(block)
  if not (block and block.t == "Div" and block.classes:includes("cell") and #block.content == 1) then
    return nil
  end
  local code = block.content[1]
  if code.t ~= "CodeBlock" then
    return nil
  end
  for line in code.text:gmatch("[^\n]+") do
    if not (line:match("^import ") or line:match("^from ") or line:match("^[ )]")) then
      return nil
    end
  end
  return code
end

-- A notebook that exports has two cells of imports, its module's and its examples'. Fold them as one.
function Blocks(blocks)
  for i = #blocks, 2, -1 do
    local first = imports_of(blocks[i - 1])
    local second = imports_of(blocks[i])
    if first and second then
      first.text = first.text .. "\n\n" .. second.text
      first.attributes["code-fold"] = "true"
      first.attributes["code-summary"] = "Imports"
      blocks:remove(i)
    end
  end
  return blocks
end

-- The changelog lies outside nbs/. On the site it is changelog.md, which is a symbolic link to it.
function Link(link)
  if link.target == "../CHANGELOG.md" then
    link.target = "changelog.html"
  end
  return link
end
